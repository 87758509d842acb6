//! A shapefile's names come out as they went in.

use std::path::Path;

use shapefile::{Point, Polygon, PolygonRing, ShapeWriter};

/// A table with one text field. Each record has its mark, which is `*` where it is deleted.
fn table(language: u8, records: &[(u8, &[u8])]) -> Vec<u8> {
    const WIDTH: u8 = 16;
    let mut bytes = vec![0; 64];
    bytes[..4].copy_from_slice(&[3, 120, 1, 1]);
    bytes[4] = records.len() as u8;
    bytes[8] = 65;
    bytes[10] = 1 + WIDTH;
    bytes[29] = language;
    bytes[32..36].copy_from_slice(b"name");
    bytes[43] = b'C';
    bytes[48] = WIDTH;
    bytes.push(b'\r');
    for (mark, name) in records {
        bytes.push(*mark);
        bytes.extend(name.iter().chain([&b' '].into_iter().cycle()).take(WIDTH.into()));
    }
    bytes
}

/// Each zone's name, with the west side of its square.
fn read(folder: &Path, language: u8, records: &[(u8, &[u8])]) -> Vec<(String, f64)> {
    let mut shapes = ShapeWriter::from_path(folder.join("x.shp")).unwrap();
    for west in (0..records.len()).map(|number| number as f64) {
        let corners = [(0.0, 0.0), (0.0, 1.0), (1.0, 1.0), (1.0, 0.0)].map(|(x, y)| Point::new(west + x, y));
        shapes.write_shape(&Polygon::new(PolygonRing::Outer(corners.into()))).unwrap();
    }
    drop(shapes);
    std::fs::write(folder.join("x.dbf"), table(language, records)).unwrap();
    let set = wayahead_zones::read(&folder.join("x.shp"), None).unwrap();
    set.zones.into_iter().map(|zone| (zone.id, zone.polygons[0][0][0][0])).collect()
}

#[test]
fn the_code_page_is_that_of_the_cpg_file_or_else_of_the_table() {
    let folder = tempfile::tempdir().unwrap();
    for language in [0x03, 0x57] {
        assert_eq!(read(folder.path(), language, &[(b' ', b"K\xf6ln")]), [("Köln".into(), 0.0)]);
    }
    std::fs::write(folder.path().join("x.cpg"), "1253").unwrap();
    assert_eq!(read(folder.path(), 0, &[(b' ', b"\xc1\xe8\xde\xed\xe1")]), [("Αθήνα".into(), 0.0)]);
}

#[test]
fn a_deleted_record_goes_with_its_shape() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(read(folder.path(), 0, &[(b'*', b"gone"), (b' ', b"kept")]), [("kept".into(), 1.0)]);
}
