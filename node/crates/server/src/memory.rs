//! The memory that this process holds, and that it may hold.

use std::fs::read_to_string;
use std::path::Path;

use mimalloc::sys::mi_option_arena_purge_min_size;

/// The share of what the system allows that is the default limit. The rest is for work in hand.
const DEFAULT_PERCENT: u64 = 80;

/// Of a file of /proc. Zero where the system does not say.
fn labelled_bytes(file: &str, label: &str) -> u64 {
    let text = read_to_string(file).unwrap_or_default();
    let kilobytes = text.split_whitespace().skip_while(|word| *word != label).nth(1);
    1024 * kilobytes.and_then(|number| number.parse().ok()).unwrap_or(0)
}

pub fn resident_bytes() -> u64 {
    labelled_bytes("/proc/self/status", "VmRSS:")
}

pub fn peak_bytes() -> u64 {
    labelled_bytes("/proc/self/status", "VmHWM:")
}

/// The caps of the cgroups that a line of /proc/self/cgroup names, and of those above them.
fn caps(line: &str) -> Vec<u64> {
    let (mount, file, group) = match line.splitn(3, ':').collect::<Vec<_>>()[..] {
        [_, "", group] => ("/sys/fs/cgroup", "memory.max", group),
        [_, "memory", group] => ("/sys/fs/cgroup/memory", "memory.limit_in_bytes", group),
        _ => return Vec::new(),
    };
    let cap = |group: &Path| read_to_string(format!("{mount}{}/{file}", group.display())).ok()?.trim().parse().ok();
    Path::new(group).ancestors().filter_map(cap).collect()
}

/// From the lowest cap of its cgroups, or else from the machine. None where the system says neither.
pub fn default_limit() -> Option<u64> {
    let groups = read_to_string("/proc/self/cgroup").unwrap_or_default();
    let machine = labelled_bytes("/proc/meminfo", "MemTotal:");
    let allowed = groups.lines().flat_map(caps).chain([machine]).filter(|&bytes| bytes > 0).min()?;
    Some(allowed / 100 * DEFAULT_PERCENT)
}

/// Gives the system what the calling thread has freed, and what no thread uses. By itself the allocator returns only
/// whole huge pages, and only when it next allocates.
pub fn release() {
    const SMALLEST_KIB: std::ffi::c_long = 64;
    mimalloc::option_set(mi_option_arena_purge_min_size, SMALLEST_KIB);
    mimalloc::collect(true);
    mimalloc::option_set(mi_option_arena_purge_min_size, 0);
}
