//! Keeps temporary files in one folder, which goes when the command ends or is interrupted.

use std::io;
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::TempDir;

pub struct Scratch {
    folder: Option<TempDir>,
    is_watched: bool,
}

static SCRATCH: Mutex<Scratch> = Mutex::new(Scratch { folder: None, is_watched: false });

/// Has the library make its temporary folders inside the command's own from now on.
pub fn open() -> super::Result {
    let mut scratch = postpone_interrupts()?;
    if scratch.folder.is_none() {
        let folder = tempfile::Builder::new().prefix("rivus-").tempdir();
        let folder = folder.map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let _ = tempfile::env::override_temp_dir(folder.path());
        scratch.folder = Some(folder);
    }
    Ok(())
}

/// Removes the folder.
pub fn close() {
    lock().folder = None;
}

/// An interrupt waits for as long as the result lives.
pub fn postpone_interrupts() -> io::Result<MutexGuard<'static, Scratch>> {
    let mut scratch = lock();
    if !std::mem::replace(&mut scratch.is_watched, true) {
        watch()?;
    }
    Ok(scratch)
}

fn lock() -> MutexGuard<'static, Scratch> {
    SCRATCH.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(unix)]
fn watch() -> io::Result<()> {
    use signal_hook::consts::{SIGINT, SIGTERM};

    let mut signals = signal_hook::iterator::Signals::new([SIGINT, SIGTERM])?;
    std::thread::spawn(move || {
        for signal in &mut signals {
            // The lock is kept, so that the command writes nothing more.
            let mut scratch = lock();
            scratch.folder = None;
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
    });
    Ok(())
}

#[cfg(not(unix))]
fn watch() -> io::Result<()> {
    Ok(())
}
