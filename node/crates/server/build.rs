//! Embeds the web page, with the libraries that npm fetches at the versions of node/web/package-lock.json.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

const LIBRARIES: [&str; 4] =
    ["lit-html/lit-html.js", "leaflet/dist/leaflet.js", "leaflet/dist/leaflet.css", "chart.js/dist/chart.umd.min.js"];

fn install(web: &Path, out: &Path) -> io::Result<bool> {
    let current = fs::read(out.join("package-lock.json")).ok() == Some(fs::read(web.join("package-lock.json"))?);
    if current && LIBRARIES.iter().all(|file| out.join("node_modules").join(file).exists()) {
        return Ok(true);
    }
    ["package.json", "package-lock.json"]
        .iter()
        .try_for_each(|file| fs::copy(web.join(file), out.join(file)).map(drop))?;
    let mut npm = Command::new("npm");
    npm.args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"]).current_dir(out);
    Ok(npm.output().is_ok_and(|output| output.status.success()))
}

fn main() -> io::Result<()> {
    let [manifest, out] =
        ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(env::var_os(name).unwrap_or_default()));
    let web = manifest.join("../../web");
    let mut files = fs::read_dir(web.join("src"))?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
    println!("cargo::rerun-if-changed=../../web/src\ncargo::rerun-if-changed=../../web/package-lock.json");
    if install(&web, &out)? {
        files.extend(LIBRARIES.map(|file| out.join("node_modules").join(file)));
    } else {
        println!(
            "cargo::warning=npm is missing or failed, so the web page will not work. Install Node.js with npm, and build again."
        );
        // A file that does not exist makes the next build try again.
        println!("cargo::rerun-if-changed={}", out.join("never").display());
    }
    files.sort();
    let entry = |path: &PathBuf| format!("({:?}, include_bytes!({path:?})),", path.file_name().unwrap_or_default());
    fs::write(out.join("web.rs"), format!("&[{}]", files.iter().map(entry).collect::<String>()))
}
