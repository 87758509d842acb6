//! Parts of the server and of the command line that need no process. They are tested from here, since a test inside
//! one of those crates would have all of it compiled again.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use clap::CommandFactory;
use cluster::{Change, Disk, Space};
use serde_json::Value;
use server::lenient::{Capped, Scalar};
use server::net::versions::mismatch;
use server::sheet::{Format, Sheet};
use server::store::engine::Engine;
use server::store::snapshot::{open, save};

use crate::lab::wait_until;

#[test]
fn no_two_flags_clash() {
    let mut whole = commands::Command::command();
    whole.build();
    let mut unchecked = vec![&whole];
    while let Some(command) = unchecked.pop() {
        let mut names = BTreeSet::new();
        for flag in command.get_arguments() {
            let long = flag.get_long().map(|long| format!("--{long}"));
            let short = flag.get_short().map(|short| format!("-{short}"));
            for name in [Some(flag.get_id().to_string()), long, short].into_iter().flatten() {
                assert!(names.insert(name.clone()), "{} has {name} twice", command.get_name());
            }
        }
        unchecked.extend(command.get_subcommands());
    }
}

#[test]
fn one_shared_version_is_enough() {
    assert_eq!(["/wayahead/3", "/wayahead/3,4"].map(mismatch), [None, None]);
    assert!(["/wayahead/2", "/wayahead/4,5", "/other/3"].map(mismatch).iter().all(Option::is_some));
}

#[test]
fn what_is_not_used_is_not_kept() {
    let read = || serde_json::from_str::<Capped<Scalar, 2>>(r#"[[{"":0},{"":0}], "a", 3, 4]"#).unwrap();
    let (kept, list) = (read().first_items(), read());
    assert_eq!((kept.len(), &kept[0].0), (2, &Value::Array(Vec::new())));
    assert!(list.within_limit("things").is_err_and(|problem| problem.detail.contains("is 4, over the limit of 2")));
}

#[test]
fn formulas_stay_text_and_numbers_stay_numbers() {
    let row = ["=1+1", "@cmd", " -2+3", "-122.4", "-122,4", "a=b"].map(Value::from).to_vec();
    assert_eq!(Sheet::new(Format::Csv, "").part([row]), b"'=1+1,'@cmd,' -2+3,-122.4,\"-122,4\",a=b\n");
}

#[test]
fn a_scrub_keeps_what_is_committed_meanwhile_and_nothing_that_was_deleted() {
    const SECRET: &[u8] = b"Zq7-secret-Xw9";
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::open(folder.path().join("store")).unwrap();
    engine.commit(vec![Change::set(Space::Segments, SECRET, SECRET.into())], true).unwrap();
    engine.commit(vec![Change::delete(Space::Segments, SECRET)], true).unwrap();
    let is_done = AtomicBool::new(false);
    let written = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let numbers = (0_u32..).take_while(|_| !is_done.load(Ordering::Relaxed));
            numbers
                .map(|n| engine.commit(vec![Change::set(Space::Segments, n.to_be_bytes(), vec![1])], true).unwrap())
                .count()
        });
        let scrubbed = engine.scrub();
        is_done.store(true, Ordering::Relaxed);
        assert_eq!(scrubbed, Ok(true));
        writer.join().unwrap()
    });
    let mut kept = 0;
    let mut count = |_: &[u8], _: &[u8]| {
        kept += 1;
        Ok(())
    };
    engine.scan(Space::Segments, &[], &mut count).unwrap();
    assert!(written > 0 && kept == written, "{kept} of {written}");
    let files =
        walkdir::WalkDir::new(folder.path()).into_iter().filter_map(|entry| std::fs::read(entry.ok()?.path()).ok());
    assert!(files.into_iter().all(|bytes| memchr::memmem::find(&bytes, SECRET).is_none()));
}

#[test]
fn a_changed_or_short_snapshot_is_not_read() {
    let (file, text) = (tempfile::NamedTempFile::new().unwrap(), "counts that are worth keeping");
    let read = || open(file.path()).and_then(io::read_to_string).ok();
    save(file.path(), &|out| out.write_all(text.as_bytes())).unwrap();
    assert_eq!(read().as_deref(), Some(text));
    let whole = fs::read(file.path()).unwrap();
    for at in whole.len() - text.len()..whole.len() {
        for damaged in [whole[..at].to_vec(), [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat()] {
            fs::write(file.path(), damaged).unwrap();
            assert_eq!(read(), None);
        }
    }
}

fn journals(store: &std::path::Path) -> usize {
    fs::read_dir(store)
        .unwrap()
        .filter(|entry| entry.as_ref().unwrap().path().extension() == Some("jnl".as_ref()))
        .count()
}

fn fill(megabytes: u32, mut set: impl FnMut(Vec<u8>, Vec<u8>)) {
    let mut rng = fastrand::Rng::with_seed(1);
    for number in 0..megabytes {
        let mut value = vec![0; 1 << 20];
        rng.fill(&mut value);
        set(number.to_be_bytes().into(), value);
    }
}

#[test]
fn journals_that_piled_up_behind_a_cleared_space_are_let_go() {
    let folder = tempfile::tempdir().unwrap();
    let store = folder.path().join("store");
    // As the migration of format 1 once left a store.
    let database = fjall::Database::builder(&store).open().unwrap();
    let small = || fjall::KeyspaceCreateOptions::default().max_memtable_size(16 << 20);
    let [old, new] = [Space::OldRows, Space::Segments].map(|space| database.keyspace(space.name(), small).unwrap());
    old.insert("row", "value").unwrap();
    fill(100, |key, value| new.insert(key, value).unwrap());
    wait_until("a journal is sealed", || journals(&store) > 1);
    old.clear().unwrap();
    fill(200, |key, value| new.insert(key, value).unwrap());
    wait_until("journals pile up", || journals(&store) > 2);
    drop((old, new, database));

    let engine = Engine::open(store.clone()).unwrap();
    fill(40, |key, value| engine.commit(vec![Change::set(Space::Segments, key, value)], false).unwrap());
    wait_until("they are deleted", || journals(&store) <= 2);
}

#[test]
fn a_scrub_ends_however_much_is_written_meanwhile() {
    let folder = tempfile::tempdir().unwrap();
    let engine = Engine::open(folder.path().join("store")).unwrap();
    fill(100, |key, value| engine.commit(vec![Change::set(Space::Segments, key, value)], false).unwrap());
    let large = Change::set(Space::Counted, *b"large", vec![7; 300 << 20]);
    std::thread::scope(|scope| {
        let scrub = scope.spawn(|| engine.scrub());
        while !folder.path().join("store.copy").exists() && !scrub.is_finished() {}
        engine.commit(vec![large], false).unwrap();
        assert_eq!(scrub.join().unwrap(), Ok(true));
    });
    assert_eq!(engine.get(Space::Counted, b"large").unwrap().unwrap().len(), 300 << 20);
}
