//! What this machine and this process have of memory and disk.

use std::path::{Path, PathBuf};

use super::cgroup;

/// This process's memory, in bytes.
#[derive(Default)]
pub struct Footprint {
    pub resident: u64,
    pub mapped: u64,
}

pub fn footprint() -> Footprint {
    let convert = |used: memory_stats::MemoryStats| Footprint {
        resident: used.physical_mem as u64,
        mapped: used.virtual_mem as u64,
    };
    memory_stats::memory_stats().map(convert).unwrap_or_default()
}

/// Nine tenths of the memory that the machine and this process's cgroups can still give.
pub fn default_memory() -> u64 {
    let on_machine = sysinfo::System::new().map_or(u64::MAX / 2, |mut system| {
        system.refresh_memory();
        // On macOS, "available" includes the pages that other programs are using.
        let unused = system.total_memory().saturating_sub(system.used_memory());
        system.available_memory().min(unused)
    });
    on_machine.min(cgroup::free_memory(Path::new("/")).unwrap_or(u64::MAX)) / 10 * 9
}

/// The limit that `ulimit -v` sets.
pub fn address_space() -> Option<u64> {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As).current;
    #[cfg(not(unix))]
    None
}

/// `/tmp` is often held in memory, where spilling would gain nothing.
pub fn spill_folder() -> PathBuf {
    if cfg!(unix) && std::env::var_os("TMPDIR").is_none_or(|folder| folder.is_empty()) {
        "/var/tmp".into()
    } else {
        std::env::temp_dir()
    }
}

/// Half of the free bytes on the disk that holds `folder`, which need not exist yet.
pub fn default_disk(folder: &Path) -> u64 {
    let folder = std::path::absolute(folder).unwrap_or_default();
    folder.ancestors().find_map(|place| fs4::available_space(place).ok()).unwrap_or(0) / 2
}
