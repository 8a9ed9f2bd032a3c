//! Ctrl-C and the requests to terminate. The first signal ends the check, which then reports and
//! saves. After that the process dies of the signal, because only that ends a shell's loop.

use std::{
    ffi::c_int,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    },
    time::Duration,
};

use signal_hook::{consts, flag, low_level};

/// `timeout` sends its signal twice at once: to the process, and to its group. That is one signal.
const SAME_SIGNAL_WITHIN: Duration = Duration::from_millis(20);

static FLAGS: OnceLock<Flags> = OnceLock::new();

#[derive(Default)]
struct Flags {
    /// A lost process of a cluster sets this too.
    interrupt: Arc<AtomicBool>,
    /// The signal that came, or 0.
    received: Arc<AtomicUsize>,
    next_is_fatal: Arc<AtomicBool>,
}

/// The flag that a signal sets. Signals are caught from the first call on.
pub fn interrupt() -> Arc<AtomicBool> {
    FLAGS.get_or_init(|| catch().expect("these signals can be caught")).interrupt.clone()
}

fn catch() -> std::io::Result<Flags> {
    let flags = Flags::default();
    #[cfg(unix)]
    let signals = [consts::SIGINT, consts::SIGTERM, consts::SIGHUP];
    #[cfg(not(unix))]
    let signals = [consts::SIGINT, consts::SIGTERM];
    // `nohup`, and a script that runs a command in the background, protect it by ignoring a signal.
    for signal in signals.into_iter().filter(|&signal| !is_ignored(signal)) {
        // A terminal that closes may send its hang-up more than once, and nobody is asking to hurry.
        if matches!(signal, consts::SIGINT | consts::SIGTERM) {
            flag::register_conditional_default(signal, flags.next_is_fatal.clone())?;
        }
        flag::register_usize(signal, flags.received.clone(), signal as usize)?;
        flag::register(signal, flags.interrupt.clone())?;
    }
    Ok(flags)
}

pub fn received() -> Option<c_int> {
    FLAGS.get().map(|flags| flags.received.load(SeqCst) as c_int).filter(|&signal| signal != 0)
}

/// Once a signal has come, lets the next one end the process at once, as during a slow save.
pub fn heed_a_second() {
    if let (Some(flags), Some(_)) = (FLAGS.get(), received())
        && !flags.next_is_fatal.load(SeqCst)
    {
        std::thread::sleep(SAME_SIGNAL_WITHIN);
        flags.next_is_fatal.store(true, SeqCst);
    }
}

/// Dies of the signal that came, if one did.
pub fn die_if_received() {
    if let Some(signal) = received() {
        // If this fails, the exit code still tells that the check was not finished.
        let _ = low_level::emulate_default_handler(signal);
    }
}

#[cfg(target_os = "linux")]
fn is_ignored(signal: c_int) -> bool {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status
        .lines()
        .find_map(|line| u128::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask >> (signal - 1) & 1 == 1)
}

/// Asking the system takes `unsafe`. A child inherits what is ignored, and so survives that signal.
#[cfg(not(target_os = "linux"))]
fn is_ignored(signal: c_int) -> bool {
    let mut probe = std::process::Command::new("/bin/sh");
    probe.args(["-c", &format!("kill -{signal} $$")]).status().is_ok_and(|status| status.success())
}
