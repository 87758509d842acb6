//! `wayahead backup` and `wayahead restore`

use std::fs::File;
use std::io::{BufReader, Seek};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use cluster::restore::Restored;
use cluster::{BackupPart, BackupReader};
use indicatif::HumanBytes;
use protocol::encode;
use serde_json::{Value, json};

use client::progress::{self, Unit, while_waiting};
use client::remote::Remote;

#[derive(clap::Args)]
pub struct Args {
    #[arg(value_name = "FILE")]
    file: PathBuf,
    #[command(flatten)]
    remote: Remote,
}

fn each_part(doing: &'static str, mut file: &File, mut take: impl FnMut(BackupPart) -> Result<()>) -> Result<()> {
    file.rewind()?;
    let bar = progress::bar(doing, Unit::Bytes, Some(file.metadata()?.len()));
    let mut reader = BackupReader::new(BufReader::new(bar.wrap_read(file)))?;
    while let Some(part) = reader.next_part()? {
        take(part)?;
    }
    Ok(())
}

/// The file appears only once it is whole, and on the disk.
pub fn back_up(args: &Args) -> Result<()> {
    let cannot = || format!("cannot write {}", args.file.display());
    ensure!(!args.file.metadata().is_ok_and(|found| !found.is_file()), "{}: it is not a plain file", cannot());
    let path = std::path::absolute(&args.file).with_context(cannot)?;
    let folder = path.parent().with_context(cannot)?;
    let file = tempfile::NamedTempFile::new_in(folder).with_context(cannot)?;
    let downloaded = args.remote.client()?.patient().save("/v1/backup", file.as_file());
    downloaded.and_then(|()| each_part("checking", file.as_file(), |_| Ok(()))).context("no backup was written")?;
    file.as_file().sync_all().with_context(cannot)?;
    let bytes = file.persist(&path).with_context(cannot)?.metadata()?.len();
    File::open(folder).and_then(|folder| folder.sync_all()).with_context(cannot)?;
    eprintln!("wrote {} to {}", HumanBytes(bytes), args.file.display());
    Ok(())
}

pub fn restore(args: &Args) -> Result<()> {
    let unusable = || format!("cannot use {}, so nothing was restored", args.file.display());
    let file = File::open(&args.file).with_context(unusable)?;
    each_part("checking", &file, |_| Ok(())).with_context(unusable)?;
    let client = args.remote.client()?.patient();
    let mut sum = Restored::default();
    each_part("restoring", &file, |part| {
        let sent = client.upload("POST", "/v1/restore", "application/octet-stream", &encode(&part));
        let Restored { stored, cut_off } = match part {
            BackupPart::Head(head) => {
                let restored = sent?;
                let (theirs, ours) = (head.settings.replicas, client.status()?.replicas);
                if theirs != ours {
                    eprintln!("the cluster keeps its {ours} replicas, where the backup's had {theirs}");
                }
                restored
            }
            _ => sent.context("the restore failed part-way, and is safe to repeat")?,
        };
        sum.stored += stored;
        sum.cut_off += cut_off;
        Ok(())
    })?;
    let settle = || client.call::<Value>("POST", "/v1/settle", &json!({}));
    while_waiting(&client, "learning", settle).context("the backup is stored, but not yet learned")?;
    eprintln!("restored {} fixes and given trips", sum.stored);
    if sum.cut_off > 0 {
        eprintln!("skipped {}: before a cut-off of `forget` or `keep-days`", sum.cut_off);
    }
    Ok(())
}
