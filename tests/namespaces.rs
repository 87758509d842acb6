//! A lab of three machines, as network namespaces on a bridge that has a namespace of its own.

use std::process::{Command, Output};

use crate::lab::{BINARY, Lab, brute_force, is_settled, parse_counts, skip, wait_until};

struct Network(String);

fn ip(words: &str) -> bool {
    Command::new("ip").args(words.split_whitespace()).output().is_ok_and(|output| output.status.success())
}

impl Network {
    fn new() -> Option<Self> {
        let network = Self(format!("wayahead-{}", std::process::id()));
        let name = &network.0;
        let mut steps = format!("netns add {name}-hub; -n {name}-hub link add hub up type bridge mcast_snooping 0");
        for machine in 0..3 {
            let own = format!("{name}-{machine}");
            steps += &format!(
                "; netns add {own}; -n {name}-hub link add port{machine} type veth peer name eth0 netns {own}; \
                 -n {name}-hub link set port{machine} master hub up; -n {own} address add 10.77.0.1{machine}/24 dev eth0; \
                 -n {own} link set eth0 up; -n {own} link set lo up"
            );
        }
        steps.split(';').all(ip).then_some(network)
    }

    fn plug(&self, machine: usize, master: &str) {
        assert!(ip(&format!("-n {}-hub link set port{machine} {master}", self.0)));
    }
}

impl Drop for Network {
    fn drop(&mut self) {
        ["hub", "0", "1", "2"].into_iter().for_each(|part| _ = ip(&format!("netns delete {}-{part}", self.0)));
    }
}

#[test]
fn machines_find_each_other_by_mdns_and_survive_a_split() {
    let Some(network) = Network::new() else { return skip("it takes root and iproute2 to make network namespaces") };
    let lab = Lab::new("");
    lab.run("init . --nodes 3");
    lab.run("city . --side 12 --taxis 12 --commuters 0 --drives 12");
    lab.deal(3);
    let token = lab.read("wayahead.toml").split("admin = ").nth(1).unwrap().trim().replace('"', "");
    let on = |machine: usize, words: &str| {
        let mut command = lab.program("ip", &format!("netns exec {}-{machine}", network.0));
        command.arg(BINARY).args(words.split_whitespace()).env("WAYAHEAD_TOKEN", &token);
        command
    };
    let attempt = |machine, words: &str| -> Output { on(machine, words).output().unwrap() };
    let run = |machine, words: &str| {
        let output = attempt(machine, words);
        assert!(output.status.success(), "{words}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let settle = |machine, up| {
        wait_until("the machines settle", || {
            serde_json::from_slice(&attempt(machine, "status --json").stdout)
                .is_ok_and(|status| is_settled(&status, up))
        });
    };
    (0..3).for_each(|machine| {
        lab.spawn(machine, on(machine, &format!("node --config wayahead.toml --data-dir n{machine} --order 3")))
    });
    settle(0, 3);
    run(0, "roads load roads.osm");
    run(1, "ingest part-0.csv");

    network.plug(2, "nomaster");
    let (majority, minority) = std::thread::scope(|scope| {
        let minority = scope.spawn(|| attempt(2, "ingest part-2.csv"));
        (attempt(0, "ingest part-1.csv"), minority.join().unwrap())
    });
    assert!(majority.status.success() && !minority.status.success(), "{majority:?} {minority:?}");
    assert!(!attempt(2, "predict --timeout 4").status.success());

    network.plug(2, "master hub");
    settle(2, 3);
    run(2, "ingest part-2.csv");
    let expected = brute_force(&lab.run("match --roads roads.osm traces.csv"), 3);
    assert!((0..3).all(|machine| parse_counts(&run(machine, "export counts")) == expected));
    assert!(!lab.read("n0.log").contains(&token));
}
