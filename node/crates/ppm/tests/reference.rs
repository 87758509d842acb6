//! The trie and its predictors against slow, obvious versions and against values worked by hand.

use std::collections::{BTreeMap, BTreeSet};

use protocol::{History, Partition, PartitionSet};
use wayahead_ppm::{
    Counts, Endings, Method, Model, ModelBuilder, Prediction, Predictor, Query, Room, Shape, Symbols, Walk,
};

type Trip = Vec<String>;
/// By context and next edge; an empty id is the boundary.
type Listing = BTreeMap<(Trip, String), i64>;

fn words(text: &str) -> Trip {
    text.split_whitespace().map(Into::into).collect()
}

fn feed(
    builder: &mut ModelBuilder,
    vehicle: &str,
    trips: &[Trip],
    step: impl Fn(&mut ModelBuilder, wayahead_ppm::Trip),
) {
    for trip in trips {
        let edges: Vec<_> = trip.iter().map(|edge| builder.symbol(edge)).collect();
        step(
            builder,
            wayahead_ppm::Trip {
                vehicle: Some(vehicle),
                edges: &edges,
                tenths: &vec![80; trip.len()],
                ..Default::default()
            },
        );
    }
}

fn model(trips: &[Trip], order: usize) -> Model {
    let mut builder = ModelBuilder::new(Shape::of_order(order), Symbols::default(), PartitionSet::ALL);
    feed(&mut builder, "driver", trips, ModelBuilder::add);
    builder.flush();
    builder.model().clone()
}

fn counts(model: &Model) -> Listing {
    let mut counts = Listing::new();
    let name = |symbol: &u32| model.symbols().name(*symbol).into_owned();
    for key in Counts::of(model).keys() {
        Counts::of(model).under(key, &mut |context, next, count| {
            counts.insert((context.iter().map(name).collect(), name(&next)), count);
        });
    }
    counts
}

fn random_trips(rng: &mut fastrand::Rng, edges: u8) -> Vec<Trip> {
    (0..rng.usize(1..12)).map(|_| (0..rng.usize(1..14)).map(|_| format!("e{}", rng.u8(..edges))).collect()).collect()
}

fn slow_counts(trips: &[Trip], shape: Shape) -> Listing {
    let mut counts = Listing::new();
    for trip in trips {
        let padded = [&[String::new()], &trip[..], &[String::new()]].concat();
        let windows: Vec<&[String]> = match shape.paper {
            true => trip.windows(shape.order + 1).flat_map(|full| (1..=full.len()).map(|end| &full[..end])).collect(),
            false => {
                padded[1..].windows(1).chain((2..=shape.order + 1).flat_map(|size| padded.windows(size))).collect()
            }
        };
        for (next, context) in windows.iter().filter_map(|window| window.split_last()) {
            *counts.entry((context.to_vec(), next.clone())).or_default() += 1;
        }
    }
    counts
}

/// The probabilities of the next edges given that the trip goes on, and that of its end.
fn predicted(model: &Model, history: &[String], from_start: bool, method: Method) -> (BTreeMap<String, f64>, f64) {
    let history: Vec<_> = history.iter().map(|edge| model.symbols().find(edge)).collect();
    let (mut prediction, mut best) = (Prediction::default(), Vec::new());
    Predictor::new(model).predict(
        &Query { history: &history, from_start, vehicle: Some("driver"), ..Query::default() },
        method,
        &mut prediction,
    );
    prediction.top(model, 100, &mut best);
    (best.into_iter().map(|(edge, share)| (model.symbols().name(edge).into(), share)).collect(), prediction.end)
}

fn assert_close(found: (BTreeMap<String, f64>, f64), mut joint: BTreeMap<String, f64>) {
    let end = joint.remove("").unwrap_or_default();
    assert!((found.1 - end).abs() < 1e-9, "{found:?} has not the end {end}");
    assert!(found.0.keys().eq(joint.keys()), "{found:?} has not the edges of {joint:?}");
    assert!(
        found.0.values().zip(joint.values()).all(|(a, b)| (a - b / (1.0 - end)).abs() < 1e-9),
        "{found:?}, {joint:?}"
    );
}

#[test]
fn counts_equal_brute_force_through_taking_back_a_snapshot_and_a_change_of_share() {
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let shape = Shape { order: rng.usize(1..7), paper: rng.bool(), ..Shape::of_order(1) };
        let [before, after] = [(); 2].map(|()| Partition::all().filter(|_| rng.bool()).collect::<PartitionSet>());
        let [kept, withdrawn, later] = [12, 20, 16].map(|edges| random_trips(&mut rng, edges));
        let mut builder = ModelBuilder::new(shape, Symbols::default(), before);
        feed(&mut builder, "leaver", &withdrawn, ModelBuilder::add);
        feed(&mut builder, "driver", &kept, ModelBuilder::add);
        if rng.bool() {
            builder.flush();
        }
        let published = builder.model().clone();
        let published_counts = counts(&published);
        feed(&mut builder, "leaver", &withdrawn, ModelBuilder::take_back);
        builder.flush();

        let mut saved = Vec::new();
        builder.save(&mut saved).unwrap();
        assert!(!saved.windows(6).any(|bytes| bytes == b"leaver"));
        let mut builder = ModelBuilder::load(shape, Symbols::default(), &saved[..]).unwrap();
        assert!(builder.set_partitions(after, &Room::ENDLESS));
        feed(&mut builder, "newcomer", &later, ModelBuilder::add);
        builder.flush();

        let all = [kept, later].concat();
        let mut expected = slow_counts(&all, shape);
        expected.retain(|(context, _), _| context.last().is_none_or(|edge| after.owns(edge)));
        assert_eq!(counts(builder.model()), expected, "seed {seed}");
        assert_eq!(builder.model().sample().len(), all.len());
        assert_eq!(counts(&published), published_counts);
    }
}

#[test]
fn the_size_is_that_of_the_kept_trips_after_taking_back_and_after_a_snapshot() {
    for seed in 0..50 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let shape = Shape::of_order(4);
        let [kept, withdrawn] = [12, 20].map(|edges| random_trips(&mut rng, edges));
        let mut builder = ModelBuilder::new(shape, Symbols::default(), PartitionSet::ALL);
        feed(&mut builder, "driver", &kept, ModelBuilder::add);
        feed(&mut builder, "leaver", &withdrawn, ModelBuilder::add);
        builder.flush();
        feed(&mut builder, "leaver", &withdrawn, ModelBuilder::take_back);
        builder.flush();
        let size = builder.model().size();
        assert_eq!(size.entries, model(&kept, shape.order).size().entries, "seed {seed}");

        let mut saved = Vec::new();
        builder.save(&mut saved).unwrap();
        let loaded = ModelBuilder::load(shape, Symbols::default(), &saved[..]).unwrap().model().size();
        assert_eq!((loaded.entries, loaded.trie_bytes), (size.entries, size.trie_bytes), "seed {seed}");
        assert_eq!(loaded.summary_bytes, size.summary_bytes, "seed {seed}");
    }
}

#[test]
fn the_sample_depends_on_the_counted_trips_alone() {
    let trips: Vec<Trip> = (0..6000).map(|number| words(&format!("a{} b{}", number % 70, number % 13))).collect();
    let (kept, withdrawn) = trips.split_at(1000);
    let mut builder = ModelBuilder::new(Shape::of_order(1), Symbols::default(), PartitionSet::NONE);
    feed(&mut builder, "driver", &trips, ModelBuilder::add);
    feed(&mut builder, "driver", withdrawn, ModelBuilder::take_back);
    assert!(builder.is_sample_short());
    builder.clear_sample();
    feed(&mut builder, "driver", kept, ModelBuilder::offer_to_sample);
    builder.flush();
    assert_eq!(builder.model().sample(), model(kept, 1).sample());
}

#[test]
fn ppm_c_equals_values_worked_by_hand() {
    let model = model(&["a b c", "a b c", "a b d", "x b e"].map(words), 2);
    // After "a b": c 2, d 1, and 2 escapes, of 5. After "b", without c and d: e 1 and 1 escape, of 2.
    // The remaining fifth goes to a 3, b 4, x 1 and the end 4, of 12.
    let joint =
        [("c", 0.4), ("d", 0.2), ("e", 0.2), ("a", 3.0 / 60.0), ("b", 4.0 / 60.0), ("x", 1.0 / 60.0), ("", 4.0 / 60.0)];
    assert_close(
        predicted(&model, &words("a b"), false, Method::PpmC(2)),
        joint.map(|(edge, p)| (edge.into(), p)).into(),
    );
}

#[test]
fn ppm_c_equals_a_slow_reference_and_all_methods_sum_to_one() {
    for seed in 0..400 {
        let mut rng = fastrand::Rng::with_seed(seed);
        let (trips, order, from_start) = (random_trips(&mut rng, 5), rng.usize(1..6), rng.bool());
        let history: Trip = (0..rng.usize(..7)).map(|_| format!("e{}", rng.u8(..6))).collect();
        let (model, counts) = (model(&trips, order), slow_counts(&trips, Shape::of_order(order)));
        let context: Trip = from_start.then(String::new).into_iter().chain(history.clone()).collect();
        let alphabet: BTreeSet<_> = counts.keys().map(|(_, next)| next).collect();
        let (mut joint, mut left) = (BTreeMap::new(), 1.0);
        for length in (0..=order.min(context.len())).rev() {
            let seen = counts
                .iter()
                .filter(|((of, next), _)| *of == context[context.len() - length..] && !joint.contains_key(next));
            let seen: Vec<_> = seen.map(|((_, next), count)| (next.clone(), *count as f64)).collect();
            let escapes = if joint.len() + seen.len() < alphabet.len() { seen.len() as f64 } else { 0.0 };
            let total = seen.iter().map(|(_, count)| count).sum::<f64>() + escapes;
            joint.extend(seen.into_iter().map(|(next, count)| (next, left * count / total)));
            left *= if total > 0.0 { escapes / total } else { 1.0 };
        }
        assert_close(predicted(&model, &history, from_start, Method::PpmC(order)), joint);
        for method in [Method::PpmC(order), Method::Blend] {
            let (next, end) = predicted(&model, &history, from_start, method);
            assert!(
                (next.values().sum::<f64>() - 1.0).abs() < 1e-9 && (0.0..1.0).contains(&end),
                "seed {seed}: {next:?}"
            );
        }
    }
}

#[test]
fn a_route_ends_where_trips_end_and_does_not_circle() {
    let route = |trip: &str| {
        let mut walk = Walk::new(History { edges: words("a"), from_start: true, top: 1, ..History::default() }, 50);
        walk.advance(&model(&vec![words(trip); 20], 3), Default::default(), |_| true);
        walk.routes().remove(0)
    };
    assert_eq!(route("a b c d").edges, words("b c d"));
    assert_eq!(route("a b c d b c d b c").edges, words("b c d"));
}

#[test]
fn the_origin_tells_destinations_apart() {
    let model = model(&[vec![words("home m work"); 5], vec![words("gym m shop"); 9]].concat(), 2);
    let first = |history: &str, from_start| {
        let history: Vec<_> = words(history).iter().map(|edge| model.symbols().find(edge)).collect();
        let ending = Endings::new(&model, &Query { history: &history, from_start, ..Query::default() }).places(1)[0];
        (model.symbols().name(ending.edge).into_owned(), ending.time.map(|time| time.seconds))
    };
    assert_eq!([first("home m", true), first("m", false)], [("work".into(), Some(8.0)), ("shop".into(), Some(8.0))]);
}
