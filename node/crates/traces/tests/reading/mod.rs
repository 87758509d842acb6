//! Reads a file that a test has made.

use std::path::Path;

use wayahead_traces::{Account, Fix, GivenTrip, ReadOptions, Sink, files, read_file};

#[derive(Default)]
pub struct Read {
    pub fixes: Vec<(String, i64, [f64; 2])>,
    pub trips: Vec<GivenTrip>,
}

impl Sink for Read {
    fn fix(&mut self, vehicle: &str, fix: Fix) -> std::io::Result<()> {
        self.fixes.push((vehicle.into(), fix.time, fix.at.lon_lat()));
        Ok(())
    }

    fn trip(&mut self, trip: GivenTrip) -> std::io::Result<()> {
        self.trips.push(trip);
        Ok(())
    }
}

pub fn read_path(path: &Path, options: &ReadOptions) -> Result<(Read, Account), String> {
    let mut read = Read::default();
    let mut account = Account::default();
    for (path, in_folder) in files(&[path.into()]).unwrap() {
        read_file(&path, in_folder, options, &mut read, &mut account).map_err(|error| error.to_string())?;
    }
    Ok((read, account))
}

/// A name with a slash is read through its top folder.
pub fn read_with(name: &str, content: impl AsRef<[u8]>, options: &ReadOptions) -> Result<(Read, Account), String> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join(name);
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, content).unwrap();
    read_path(&folder.path().join(name.split('/').next().unwrap()), options)
}

pub fn read(name: &str, content: impl AsRef<[u8]>) -> Result<(Read, Account), String> {
    read_with(name, content, &ReadOptions::default())
}

pub fn clean() -> Vec<(String, i64, [f64; 2])> {
    vec![("a".into(), 1_211_036_400_000, [-122.4, 37.75]), ("a".into(), 1_211_036_415_000, [-122.41, 37.76])]
}
