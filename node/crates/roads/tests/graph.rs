//! From OSM tags to edges and turns.

use wayahead_roads::{Extract, Point, Roads};

/// A cross: node 5 is the middle, with 1 to the west, 2 east, 3 south and 4 north.
fn read(elements: &str) -> Result<Roads, String> {
    let nodes = [(1, 0, -1), (2, 0, 1), (3, -1, 0), (4, 1, 0), (5, 0, 0)];
    let nodes =
        nodes.map(|(id, north, east)| format!(r#"<node id="{id}" lat="50.00{}" lon="8.00{}"/>"#, 5 + north, 5 + east));
    let path =
        std::env::temp_dir().join(format!("wayahead-{}-{:?}.osm", std::process::id(), std::thread::current().id()));
    std::fs::write(&path, format!("<osm>{}{elements}</osm>", nodes.concat())).unwrap();
    let extract = Extract::read(&path);
    std::fs::remove_file(path).unwrap();
    let stored = extract.map_err(|error| error.to_string())?.to_bytes();
    Ok(Roads::new(&Extract::from_bytes(&stored).unwrap()))
}

fn way(id: u8, nodes: &[u8], tags: &str) -> String {
    let nodes: String = nodes.iter().map(|node| format!(r#"<nd ref="{node}"/>"#)).collect();
    let tags = tags.split(' ').filter_map(|tag| tag.split_once('=')).map(|(k, v)| format!(r#"<tag k="{k}" v="{v}"/>"#));
    format!(r#"<way id="{id}">{nodes}{}</way>"#, tags.collect::<String>())
}

fn ids(roads: &Roads) -> Vec<String> {
    (0..roads.edges().len() as u32).map(|edge| roads.id(edge)).collect()
}

#[test]
fn tags_decide_directions_and_access() {
    let cases: [(&str, &[&str]); 9] = [
        ("highway=residential", &["1_5", "5_1"]),
        ("highway=residential oneway=yes", &["1_5"]),
        ("highway=residential oneway=-1", &["5_1"]),
        ("highway=primary junction=roundabout", &["1_5"]),
        ("highway=motorway", &["1_5"]),
        ("highway=motorway oneway=no", &["1_5", "5_1"]),
        ("highway=service access=no motorcar=yes", &["1_5", "5_1"]),
        ("highway=service access=private", &[]),
        ("highway=footway", &[]),
    ];
    for (tags, expected) in cases {
        assert_eq!(read(&way(1, &[1, 5], tags)).as_ref().map(ids).unwrap_or_default(), expected, "{tags}");
    }
}

#[test]
fn a_lane_for_taxis_and_a_narrow_way_are_not_for_cars() {
    let cases = [("", [true, true]), ("oneway=yes oneway:taxi=no", [true, false]), ("width=1", [false, false])];
    for (tags, expected) in cases {
        let roads = read(&way(1, &[1, 5], &format!("highway=residential {tags}"))).unwrap();
        assert_eq!([0, 1].map(|edge| roads.is_for_cars(edge)), expected, "{tags}");
    }
}

#[test]
fn ways_are_cut_at_junctions_and_ids_tell_parallel_roads_apart() {
    let roads =
        read(&(way(1, &[1, 5, 2], "highway=motorway name=High") + &way(2, &[5, 4, 2], "highway=motorway"))).unwrap();
    assert_eq!(ids(&roads), ["1_5", "5_2", "5_4_2"]);
    assert!(ids(&roads).iter().zip(0..).all(|(id, edge)| roads.find(id) == Some(edge)));
    assert_eq!((roads.name(1), roads.name(2), roads.find("01_5")), (Some("High"), None, None));
    assert_eq!(roads.nearest(Point::from_degrees(50.1, 8.005).unwrap()).unwrap().0, 2);
}

#[test]
fn turn_restrictions_are_obeyed() {
    let cross: String = [1, 2, 3, 4].map(|arm| way(arm, &[arm, 5], "highway=residential")).concat();
    let turns = |rule: &str| {
        let members = r#"<member type="way" ref="1" role="from"/><member type="node" ref="5" role="via"/><member type="way" ref="4" role="to"/>"#;
        let roads = read(&format!(r#"{cross}<relation id="1">{members}<tag k="type" v="restriction"/><tag k="restriction" v="{rule}"/></relation>"#)).unwrap();
        roads.turns(roads.find("1_5").unwrap()).iter().map(|turn| roads.id(turn.to)).collect::<Vec<_>>()
    };
    assert_eq!(turns("no_left_turn"), ["5_1", "5_2", "5_3"]);
    assert_eq!(turns("only_left_turn"), ["5_4"]);
}

#[test]
fn a_restriction_through_a_way_binds_only_those_who_came_by_its_first_way() {
    let streets = [[1, 5], [5, 2], [2, 4], [3, 5], [2, 3]];
    let streets: String = (1..).zip(streets).map(|(id, nodes)| way(id, &nodes, "highway=residential")).collect();
    let members = r#"<member type="way" ref="1" role="from"/><member type="way" ref="2" role="via"/><member type="way" ref="3" role="to"/>"#;
    let is_legal = |rule: &str, path: &str| {
        let tags = format!(r#"<tag k="type" v="restriction"/><tag k="restriction" v="{rule}"/>"#);
        let roads = read(&format!(r#"{streets}<relation id="1">{members}{tags}</relation>"#)).unwrap();
        let mut edges = path.split(' ').map(|id| roads.find(id).unwrap());
        let first = edges.next().unwrap();
        edges.try_fold(first, |lane, edge| roads.lanes().turn(lane, edge)).is_some()
    };
    let paths = ["1_5 5_2 2_4", "1_5 5_2 2_3", "3_5 5_2 2_4", "3_5 5_2 2_3"];
    assert_eq!(paths.map(|path| is_legal("no_u_turn", path)), [false, true, true, true]);
    assert_eq!(paths.map(|path| is_legal("only_left_turn", path)), [true, false, true, true]);
}

#[test]
fn no_turn_leads_through_a_bollard() {
    let turns = |barrier: &str| {
        let node = format!(r#"<node id="6" lat="50.005" lon="8.0045"><tag k="barrier" v="{barrier}"/></node>"#);
        let streets = way(1, &[1, 6], "highway=residential") + &way(2, &[6, 5], "highway=residential");
        let roads = read(&(node + &streets)).unwrap();
        roads.turns(roads.find("1_6").unwrap()).iter().map(|turn| roads.id(turn.to)).collect::<Vec<_>>()
    };
    assert_eq!(turns("toll_booth"), ["6_1", "6_5"]);
    assert_eq!(turns("bollard"), ["6_1"]);
}

#[test]
fn a_download_that_was_cut_short_is_refused() {
    let remark = "<remark> runtime error: Query ran out of memory. </remark>";
    assert!(read(&(way(1, &[1, 5], "highway=primary") + remark)).err().unwrap().contains("cut short"));
}

#[test]
fn damaged_files_are_errors_and_never_panics() {
    let sound = way(1, &[1, 5, 2], "highway=primary maxspeed=30") + &way(2, &[3, 5, 4], "highway=service");
    let damaged = |at: usize, with: &str| read(&format!("{}{with}{}", &sound[..at], &sound[at + 1..]));
    let failures = (0..sound.len())
        .flat_map(|at| ["", "<", "9999999999999999999", "\""].map(|with| damaged(at, with).err()))
        .flatten();
    assert!(failures.inspect(|message| assert!(message.contains(".osm"), "{message}")).count() > 100);
}
