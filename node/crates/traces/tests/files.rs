//! Files as people have them give the clean file's fixes, or an error that names the cause.

mod reading;

use std::io::Write;

use wayahead_traces::{Fix, ReadOptions, Sorter, chunk, split};

use self::reading::{clean, read, read_with};

const SAMPLES: [(&str, &str); 10] = [
    ("x.csv", "vehicle,time,lat,lon\na,1211036400,37.75,-122.4\na,1211036415,37.76,-122.41\n"),
    (
        "x.csv",
        "\u{feff}Fleet export\r\n\r\nTaxi ID;Longitude;LATITUDE;Timestamp\r\na;-122,4;37,75;17.05.2008 15:00:00\r\n;;;\r\na;-122,41;37,76;17.05.2008 15:00:15\r\n",
    ),
    ("a.tsv", "Date\tTime\tLat\tLng\n5/17/2008\t3:00:00 PM\t37.75\t-122.4\n5/17/2008\t3:00:15 PM\t37.76\t-122.41"),
    ("new_a.txt", "37.75 -122.4 0 1211036400\n37.76 -122.41 1 1211036415\n"),
    (
        "porto.csv",
        "\"TRIP_ID\",\"TAXI_ID\",\"TIMESTAMP\",\"POLYLINE\"\n\"1\",\"a\",\"1211036400\",\"[[-122.4,37.75],[-122.41,37.76]]\"\n",
    ),
    (
        "Data/a/Trajectory/1.plt",
        "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255,My Track,0,0,2,8421376\r\n0\r\n\
         37.75,-122.4,0,492,39585.625,2008-05-17,15:00:00\r\n37.76,-122.41,0,492,39585.62517,2008-05-17,15:00:15\r\n",
    ),
    (
        "a.gpx",
        r#"<?xml version="1.0"?><gpx><trk><trkseg><trkpt lat="37.75" lon="-122.4"><time>2008-05-17T15:00:00Z</time></trkpt></trkseg></trk>
        <trk><trkseg><trkpt lon="-122.41" lat="37.76"><time>2008-05-17T17:00:15+02:00</time></trkpt></trkseg></trk></gpx>"#,
    ),
    (
        "a.geojson",
        r#"{"type":"Feature","properties":{"coordTimes":["2008-05-17T15:00:00Z","2008-05-17T15:00:15Z"]},
        "geometry":{"type":"LineString","coordinates":[[-122.4,37.75],[-122.41,37.76,12]]}}"#,
    ),
    ("x.trips", "e1 e2,e3\n\ne1 e2 e3\n"),
    (
        "x.jsonl",
        "{\"vehicle\":\"a\",\"start\":\"2008-05-17T15:00:00Z\",\"edges\":[\"e1\",\"e2\"],\"edge_seconds\":[1,2]}\n",
    ),
];

#[test]
fn every_format_gives_the_same_fixes_zipped_or_not() {
    for (name, content) in &SAMPLES[..8] {
        let mut zipped = flate2::write::GzEncoder::new(Vec::new(), Default::default());
        zipped.write_all(content.as_bytes()).unwrap();
        for (found, account) in
            [read(name, content), read(&format!("{name}.gz"), zipped.finish().unwrap())].map(Result::unwrap)
        {
            assert_eq!((found.fixes, account.skipped.len()), (clean(), 0), "{name}");
        }
    }
}

#[test]
fn columns_and_a_time_zone_can_be_given() {
    let columns = Some(["lon", "lat", "time"].map(String::from).to_vec());
    let options = ReadOptions {
        columns,
        timezone: jiff::tz::TimeZone::get("America/Los_Angeles").ok(),
        ..ReadOptions::default()
    };
    let rows = "-122.4,37.75,2008-05-17 08:00:00\n-122.41,37.76,2008-05-17 08:00:15\n";
    assert_eq!(read_with("a.csv", rows, &options).unwrap().0.fixes, clean());
    assert!(read("a.csv", rows).err().unwrap().contains("--columns"));
}

#[test]
fn partitioned_parquet_keeps_its_vehicle_and_its_local_times() {
    use parquet::data_type::{DoubleType, Int64Type};
    let schema =
        "message m { required int64 time (TIMESTAMP(MICROS,false)); required double lat; required double lon; }";
    let schema = parquet::schema::parser::parse_message_type(schema).unwrap();
    let mut file =
        parquet::file::writer::SerializedFileWriter::new(Vec::new(), schema.into(), Default::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for numbers in [None, Some([37.75, 37.76]), Some([-122.4, -122.41])] {
        let mut column = group.next_column().unwrap().unwrap();
        let times = [1_211_011_200_000_000, 1_211_011_215_000_000];
        match numbers {
            None => column.typed::<Int64Type>().write_batch(&times, None, None).unwrap(),
            Some(numbers) => column.typed::<DoubleType>().write_batch(&numbers, None, None).unwrap(),
        };
        column.close().unwrap();
    }
    group.close().unwrap();
    let options = ReadOptions { timezone: jiff::tz::TimeZone::get("America/Los_Angeles").ok(), ..Default::default() };
    let found = read_with("fleet/taxi_id=%61/date=2008-05-17/0.parquet", file.into_inner().unwrap(), &options);
    assert_eq!(found.unwrap().0.fixes, clean());
}

#[test]
fn bad_rows_are_counted_by_cause_and_placed() {
    let content =
        format!("{}a,soon,37.7,-122.4\na,1211036430,400,-122.4\na,1211036430,0,0\na,later,37.7,-122.4\n", SAMPLES[0].1);
    let (found, account) = read("x.csv", &content).unwrap();
    assert_eq!((found.fixes, account.skipped["unreadable time"], account.skipped.len()), (clean(), 2, 3));
    assert!(account.to_string().contains("x.csv:4: unreadable time"), "{account}");
    let strict = read_with("x.csv", content, &ReadOptions { strict: true, ..ReadOptions::default() });
    assert!(strict.err().unwrap().contains("x.csv:4"));
}

#[test]
fn gpx_points_with_no_time_are_accounted_for() {
    let (found, account) =
        read("a.gpx", SAMPLES[6].1.replacen("</trkseg>", r#"<trkpt lat="37.755" lon="-122.405"/></trkseg>"#, 1))
            .unwrap();
    assert_eq!((found.fixes, account.skipped["no time"]), (clean(), 1));
    let (found, _) =
        read("a.gpx", r#"<gpx><trk><trkseg><trkpt lat="2" lon="2"/><trkpt lat="1.999" lon="2"/></trkseg></trk></gpx>"#)
            .unwrap();
    assert!(found.fixes[0].1 < found.fixes[1].1 && found.fixes[1].1 < 0);
}

#[test]
fn other_files_are_passed_over_in_a_folder_and_refused_by_name() {
    assert!(read("data/README", "About these data\n").unwrap().1.passed_over[0].contains("README"));
    assert_eq!(read("data/notes.rtf", r"{\rtf1 About these data}").unwrap().1.passed_over.len(), 1);
    assert!(read("README", "About these data\n").err().unwrap().contains("cannot be read: no header row"));
}

#[test]
fn a_table_of_trips_keeps_its_times_and_edge_ids_however_it_is_spelt() {
    let table = "ID,Edges,Edge Seconds\n1,a' b,1 2\n2,\"['a', 'b']\",\"[1, 2]\"\n";
    let trips = read("x.csv", table).unwrap().0.trips;
    assert_eq!(trips[0].edges, ["a'", "b"]);
    assert_eq!(trips[1].edges, ["a", "b"]);
    assert!(trips.iter().all(|trip| trip.tenths == [10, 20]));
}

#[test]
fn equal_lines_are_two_trips_and_a_grown_file_keeps_its_ids() {
    let (short, long) = (
        read("x.trips", SAMPLES[8].1).unwrap().0.trips,
        read("x.trips", format!("{}e9\n", SAMPLES[8].1)).unwrap().0.trips,
    );
    assert!(short[0].edges == short[1].edges && short[0].id != short[1].id);
    assert_eq!(short, long[..2]);
}

#[test]
fn damaged_files_never_panic() {
    let pieces: [&[u8]; 12] =
        [b"", b"\n", b",", b"\"", b"-", b"1e999", b"99999999999999999999", b"\xff", b"<", b"[", b"NaN", "é".as_bytes()];
    let (mut rng, mut refused) = (fastrand::Rng::with_seed(1), 0);
    for (name, content) in SAMPLES.iter().cycle().take(5000) {
        let mut bytes = content.as_bytes().to_vec();
        for _ in 0..rng.usize(1..4) {
            let at = rng.usize(..bytes.len());
            bytes.splice(at..bytes.len().min(at + rng.usize(..4)), rng.choice(pieces).unwrap().iter().copied());
        }
        refused += usize::from(read(name, bytes).is_err());
    }
    assert!((100..4900).contains(&refused));
}

fn random_fixes(rng: &mut fastrand::Rng, count: usize) -> Vec<Fix> {
    let (mut time, mut lat) = (0, 0);
    let fix = |_| {
        time += rng.i64(..400_000).rem_euclid([1, 20_000, 400_000][rng.usize(..3)]);
        lat = (lat + rng.i32(-900_000..900_000) / [1, 50, 1000][rng.usize(..3)]).clamp(-800_000_000, 800_000_000);
        Fix {
            time,
            at: roads::Point { lat, lon: rng.i32(..500).rem_euclid(500) },
            occupied: [None, Some(true), Some(true), Some(false)][rng.usize(..4)],
        }
    };
    let mut fixes: Vec<_> = (0..count).map(fix).collect();
    fixes.sort();
    fixes.dedup();
    fixes
}

#[test]
fn packing_and_splitting_lose_no_fix() {
    for seed in 0..300 {
        let (fixes, mut unpacked) = (random_fixes(&mut fastrand::Rng::with_seed(seed), seed as usize), Vec::new());
        chunk::decode(&chunk::encode(&fixes), &mut unpacked).unwrap();
        let mut in_trips: Vec<_> = split(&fixes).into_iter().flat_map(|trip| trip.fixes).collect();
        in_trips.sort();
        assert_eq!((&unpacked, &in_trips), (&fixes, &fixes), "seed {seed}");
    }
}

#[test]
fn the_sorter_gives_back_what_it_spilled() {
    let (fixes, mut sorter) = (random_fixes(&mut fastrand::Rng::with_seed(1), 600_000), Sorter::default());
    fixes.iter().rev().for_each(|fix| ["b", "a"].into_iter().for_each(|vehicle| sorter.push(vehicle, *fix).unwrap()));
    let sorted = sorter.finish();
    assert!(sorted.name(0) == "a" && (0..2).all(|vehicle| sorted.fixes(vehicle).unwrap() == fixes));
}

#[test]
fn line_ends_change_neither_what_is_read_nor_the_place_of_a_bad_row() {
    for end in ["\n", "\r\n", "\r"] {
        let ended = |content: &str| content.replace("\r\n", "\n").replace('\n', end);
        for (name, content) in &SAMPLES[..8] {
            assert_eq!(read(name, ended(content)).unwrap().0.fixes, clean(), "{name} {end:?}");
        }
        assert_eq!(read("x.trips", ended(SAMPLES[8].1)).unwrap().0.trips.len(), 2);
        let account = read("x.csv", ended(&format!("{}\n\na,soon,37.7,-122.4\n", SAMPLES[0].1))).unwrap().1;
        assert!(account.to_string().contains("x.csv:6: unreadable time"), "{end:?} {account}");
    }
}

#[test]
fn a_bare_id_is_the_vehicle_only_where_it_repeats() {
    let vehicles = |row: &dyn Fn(usize) -> String, padding: usize| {
        let rows: String = (0..30_000).map(|at| format!("{},37.7,-122.4\n", row(at))).collect();
        let fixes = read("x.csv", format!("id,time,lat,lon{}\n{rows}", " ".repeat(padding)))?.0.fixes;
        Ok::<_, String>(fixes.into_iter().map(|fix| fix.0).collect::<std::collections::HashSet<_>>().len())
    };
    // The padding moves the end of the sample through every byte of a row.
    assert!((0..30).all(|padding| vehicles(&|at| format!("{at},{}", 1_211_036_400 + at), padding) == Ok(1)));
    assert_eq!(vehicles(&|at| format!("{},{}", at % 7, 1_211_036_400 + at), 0), Ok(7));
    let whole_fleet_at_once = |at| format!("{},{}", at % 15_000, 1_211_036_400 + at / 15_000);
    assert!(vehicles(&whole_fleet_at_once, 0).unwrap_err().contains("may or may not be the vehicle"));
}

#[test]
fn compact_times_headings_and_decimal_commas_are_not_misread() {
    let log = "date,time,lat,lon,track\n2008-05-17,150000,37.75,-122.4,12\n2008-05-17,150015,37.76,-122.41,90\n";
    assert_eq!(read("a.csv", log).unwrap().0.fixes, clean());
    assert!(read("a.csv", log.replace("150000", "54000")).err().unwrap().contains("ambiguous as a time of day"));
    let options =
        ReadOptions { columns: Some(["time", "lat", "lon"].map(String::from).to_vec()), ..Default::default() };
    let rows = "1211036400;37,75;-122,4\n1211036415;37,76;-122,41\n";
    assert_eq!(read_with("a.csv", rows, &options).unwrap().0.fixes, clean());
}
