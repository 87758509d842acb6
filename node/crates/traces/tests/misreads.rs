//! What other tools write is read as they mean it.

mod reading;

use std::sync::Arc;

use parquet::data_type::{ByteArrayType, DoubleType, Int32Type, Int64Type};
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use wayahead_traces::ReadOptions;

use self::reading::{clean, read, read_with};

#[test]
fn other_tools_files_give_the_clean_fixes() {
    let feature = |time, lon, lat| {
        format!(
            r#"{{"type":"Feature","properties":{{"vehicle":"a","time":{time}}},"geometry":{{"type":"Point","coordinates":[{lon},{lat}]}}}}"#
        )
    };
    let sequence =
        format!("\u{1e}{}\n\u{1e}{}\n", feature(1211036400, -122.4, 37.75), feature(1211036415, -122.41, 37.76));
    let samples = [
        ("x.csv", "vehicle,time,lat,ns,lon,ew\na,1211036400,37.75,N,122.4,W\na,1211036415,37.76,N,122.41,W\n"),
        ("x.csv", "vehicle,time,lat,lon\na,1211036400,37.75° N,122.4W\na\u{a0},1211036415,N37.76,W 122.41\n"),
        (
            "x.csv",
            "WKT,user_id,tracked_at\n\"POINT (-122.4 37.75)\",a,2008/05/17 15:00:00+00\nPOINT(-122.41 37.76),a,2008/05/17 15:00:15+00\n",
        ),
        (
            "x.jsonl",
            "{\"id\":\"a\",\"time\":1211036400,\"lat\":37.75,\"lon\":-122.4}\n{\"id\":\"a\",\"time\":1211036415,\"lat\":37.76,\"lon\":-122.41}\n",
        ),
        ("x.geojsons", &sequence),
        (
            "a.geojson",
            r#"{"type":"Feature","crs":{"properties":{"name":"urn:ogc:def:crs:EPSG::4269"}},"properties":{"datetimes":[1211036400,1211036415]},
               "geometry":{"type":"LineString","coordinates":[[-122.4,37.75],[-122.41,37.76]]}}"#,
        ),
    ];
    for (name, content) in samples {
        assert_eq!(read(name, content).map(|(read, _)| read.fixes), Ok(clean()), "{content}");
    }
}

#[test]
fn columns_are_named_by_their_roles() {
    let table = "Cab no,Seen,Pickup_latitude,Pickup_longitude,Dropoff_latitude,Dropoff_longitude\n\
                 a,1211036400,37.75,-122.4,1,1\na,1211036415,37.76,-122.41,1,1\n";
    let with = |columns: &str| {
        let options = ReadOptions { columns: Some(columns.split(',').map(Into::into).collect()), ..Default::default() };
        read_with("x.csv", table, &options).map(|(read, _)| read.fixes)
    };
    assert_eq!(with("lat=Pickup_latitude,lon=Pickup_longitude,time=Seen,vehicle=Cab no"), Ok(clean()));
    assert!(with("lat=Pickup_lat,lon=Pickup_longitude").unwrap_err().contains("the columns are Cab no, Seen"));
}

#[test]
fn the_hour_that_occurs_twice_is_told_by_the_order_of_the_rows() {
    let clock_times = ["00:40", "01:00", "01:20", "01:40", "01:00", "01:20", "01:40", "02:00"];
    let rows = clock_times.map(|time| format!("2023-11-05 {time}:00,40,-74\n")).concat();
    let options = ReadOptions { timezone: jiff::tz::TimeZone::get("America/New_York").ok(), ..Default::default() };
    let fixes = read_with("x.csv", format!("time,lat,lon\n{rows}"), &options).unwrap().0.fixes;
    assert_eq!(fixes.windows(2).map(|pair| pair[1].1 - pair[0].1).collect::<Vec<_>>(), [20 * 60_000; 7]);
}

#[test]
fn parquet_values_are_read_by_their_logical_types() {
    let schema = "message m { required int32 vehicle (DECIMAL(9,2)); required int64 time (TIMESTAMP(NANOS,true)); \
                  required double lat; required double lon; required binary occupied; }";
    let schema = Arc::new(parse_message_type(schema).unwrap());
    let mut file = SerializedFileWriter::new(Vec::new(), schema, Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    macro_rules! column {
        ($kind:ty, $value:expr) => {
            let mut column = group.next_column().unwrap().unwrap();
            column.typed::<$kind>().write_batch(&[$value], None, None).unwrap();
            column.close().unwrap();
        };
    }
    column!(Int32Type, 4200);
    column!(Int64Type, 1_211_036_400_000_000_000);
    column!(DoubleType, 37.75);
    column!(DoubleType, -122.4);
    column!(ByteArrayType, "yes".into());
    group.close().unwrap();
    let fixes = read("x.parquet", file.into_inner().unwrap()).unwrap().0.fixes;
    assert_eq!(fixes, [("42".into(), 1_211_036_400_000, [-122.4, 37.75])]);
}

#[test]
fn a_format_that_is_not_read_is_named_with_a_command_that_converts_it() {
    let samples = [
        ("x.kml", "<?xml version=\"1.0\"?><kml xmlns=\"http://www.opengis.net/kml/2.2\"></kml>", "KML"),
        ("x.gpkg", "SQLite format 3\0", "GeoPackage"),
        ("x.log", "$GPRMC,123519,A,4807.038,N,01131.000,E,022.4,084.4,230394,003.1,W*6A\n", "NMEA"),
        ("x.fit", "\u{e}\u{10}\0\0\0\0\0\0.FIT\0\0", "FIT"),
        ("x.tcx", "<?xml version=\"1.0\"?><TrainingCenterDatabase></TrainingCenterDatabase>", "TCX"),
        ("Records.json", "{\"locations\": [{\"latitudeE7\": 1, \"longitudeE7\": 1}]}", "Google Timeline"),
    ];
    for (name, content, format) in samples {
        let error = read(name, content).err().unwrap();
        let converts = ["gpsbabel", "ogr2ogr", "jq"].iter().any(|command| error.contains(command));
        assert!(error.contains(format) && converts, "{error}");
    }
}

#[test]
fn fixes_that_geolife_labels_as_not_driven_are_left_out_and_counted() {
    let folder = tempfile::tempdir().unwrap();
    let user = folder.path().join("010");
    std::fs::create_dir_all(user.join("Trajectory")).unwrap();
    let rows = (0..6).map(|minute| format!("39.9,116.3{minute},0,0,0,2008-05-17,15:0{minute}:00\n"));
    let header = "Geolife trajectory\nWGS 84\nAltitude is in Feet\nReserved 3\n0,2,255,My Track,0,0,2,8421376\n0\n";
    std::fs::write(user.join("Trajectory/1.plt"), header.to_owned() + &String::from_iter(rows)).unwrap();
    let labels = "Start Time\tEnd Time\tTransportation Mode\n2008/05/17 15:00:00\t2008/05/17 15:01:30\tbike\n\
                  2008/05/17 15:02:00\t2008/05/17 15:03:30\tbus\n";
    std::fs::write(user.join("labels.txt"), labels).unwrap();
    for (all_modes, kept) in [(false, 4), (true, 6)] {
        let (read, account) = reading::read_path(&user, &ReadOptions { all_modes, ..Default::default() }).unwrap();
        assert_eq!(read.fixes.len(), kept);
        assert_eq!(account.to_string().contains("2 bike"), !all_modes);
    }
}
