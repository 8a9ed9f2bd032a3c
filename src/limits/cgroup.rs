//! The memory that Linux's control groups leave to this process.
//!
//! A limit on any group above it applies too, and that group's other members use up part of it.
//! `sysinfo` counts either no other member or all of the file cache, so the files are read here.

use std::{fs, path::Path};

/// Where one version of cgroups keeps its figures.
struct Hierarchy {
    /// As `/proc/self/cgroup` names it.
    controller: &'static str,
    mount: &'static str,
    limit_file: &'static str,
    /// The entries of `memory.stat` that the kernel cannot reclaim, unlike the file cache.
    held: [&'static str; 2],
}

const HIERARCHIES: [Hierarchy; 2] = [
    Hierarchy {
        controller: "",
        mount: "sys/fs/cgroup",
        limit_file: "memory.max",
        held: ["anon", "shmem"],
    },
    Hierarchy {
        controller: "memory",
        mount: "sys/fs/cgroup/memory",
        limit_file: "memory.limit_in_bytes",
        held: ["total_rss", "total_shmem"],
    },
];

/// The least that any of this process's groups has left, if one has a limit. `root` is `/`.
pub fn free_memory(root: &Path) -> Option<u64> {
    let memberships = fs::read_to_string(root.join("proc/self/cgroup")).ok()?;
    let free_in = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(":/")?;
        let is_named = |hierarchy: &&Hierarchy| {
            controllers.split(',').any(|name| name == hierarchy.controller)
        };
        let hierarchy = HIERARCHIES.iter().find(is_named)?;
        let folders =
            Path::new(group).ancestors().map(|group| root.join(hierarchy.mount).join(group));
        folders.filter_map(|folder| hierarchy.free_memory(&folder)).min()
    };
    memberships.lines().filter_map(free_in).min()
}

impl Hierarchy {
    fn free_memory(&self, group: &Path) -> Option<u64> {
        let limit: u64 =
            fs::read_to_string(group.join(self.limit_file)).ok()?.trim().parse().ok()?;
        let statistics = fs::read_to_string(group.join("memory.stat")).unwrap_or_default();
        let entries = statistics.lines().filter_map(|line| line.split_once(' '));
        let held = entries.filter(|(name, _)| self.held.contains(name));
        Some(limit.saturating_sub(held.filter_map(|(_, bytes)| bytes.parse::<u64>().ok()).sum()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn free_with(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        free_memory(root.path())
    }

    #[test]
    fn the_other_members_of_a_parent_count_and_its_file_cache_does_not() {
        let files = [
            ("proc/self/cgroup", "0::/pod/job\n"),
            ("sys/fs/cgroup/pod/memory.max", "1000\n"),
            ("sys/fs/cgroup/pod/memory.stat", "anon 700\nfile 250\nshmem 50\nanon_thp 9\n"),
            ("sys/fs/cgroup/pod/job/memory.max", "max\n"),
            ("sys/fs/cgroup/pod/job/memory.stat", "anon 10\n"),
        ];
        assert_eq!(free_with(&files), Some(250));
        assert_eq!(free_with(&[files[0], files[3], files[4]]), None);
    }

    #[test]
    fn a_container_sees_its_own_group_of_version_1_at_the_mount() {
        let files = [
            ("proc/self/cgroup", "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n"),
            ("sys/fs/cgroup/memory/memory.limit_in_bytes", "500\n"),
            ("sys/fs/cgroup/memory/memory.stat", "rss 1\ntotal_rss 100\ntotal_cache 300\n"),
        ];
        assert_eq!(free_with(&files), Some(400));
    }
}
