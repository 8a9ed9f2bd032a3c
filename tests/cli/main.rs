//! The product as it is used: through its command line.

mod catalogue;
mod checks;
#[cfg(all(unix, feature = "cluster"))]
mod cluster;
mod faults;
mod formats;
mod input;
mod limits;
#[cfg(unix)]
mod long_runs;
mod reach;
mod replay;
mod sandbox;
mod stored;
mod suites;
#[cfg(target_os = "linux")]
mod surroundings;
mod waits;
mod yardstick;
