//! What goes on beside a run: the progress bar, the script's printing, and SIGINT and SIGTERM.

use std::io::{IsTerminal, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use indicatif::{HumanCount, ProgressBar, ProgressDrawTarget, ProgressStyle};
use rowpump::{Monitor, Options, Progress};
use signal_hook::consts::{SIGINT, SIGTERM};

use super::Exit;

const TICK: Duration = Duration::from_millis(50);
const BAR_LENGTH: u64 = 1000;

/// A run that waits for a lock or for its first input does not see that it is cancelled.
const PATIENCE: Duration = Duration::from_secs(2);

pub fn watch<T>(
    mut options: Options,
    show_progress: bool,
    run: impl FnOnce(&Options) -> T,
) -> anyhow::Result<T> {
    let signalled = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register(signal, signalled.clone())?;
    }
    let bar = ProgressBar::with_draw_target(Some(BAR_LENGTH), ProgressDrawTarget::hidden());
    let above_bar = bar.clone();
    options.on_print =
        Some(Arc::new(move |text| above_bar.suspend(|| drop(std::io::stderr().write_all(text.as_bytes())))));
    let (monitor, started) = (&options.monitor, Instant::now());
    let (running, ended) = channel::<()>();
    std::thread::scope(|scope| {
        scope.spawn(move || {
            let mut cancelled_at = None;
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                if signalled.load(Ordering::Relaxed)
                    && monitor.cancel()
                    && cancelled_at.get_or_insert_with(Instant::now).elapsed() > PATIENCE
                {
                    bar.finish_and_clear();
                    super::say(Monitor::interruption());
                    std::process::exit(Exit::Failed as i32);
                }
                if show_progress && started.elapsed() > 6 * TICK && std::io::stderr().is_terminal() {
                    draw(&bar, monitor.progress(), started.elapsed());
                }
            }
            bar.finish_and_clear();
        });
        let result = run(&options);
        drop(running);
        Ok(result)
    })
}

fn draw(bar: &ProgressBar, Progress { rows, fraction }: Progress, elapsed: Duration) {
    let template =
        if fraction.is_some() { "{bar:30} {percent:>3}%  {msg}, {eta} left" } else { "{spinner} {msg}" };
    bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
    let rate = HumanCount((rows.read as f64 / elapsed.as_secs_f64()) as u64);
    bar.set_message(format!(
        "{} rows, {rate} a second, {} rejected",
        HumanCount(rows.read),
        HumanCount(rows.rejected)
    ));
    bar.set_position((fraction.unwrap_or(0.0) * BAR_LENGTH as f64) as u64);
    if bar.is_hidden() {
        bar.set_draw_target(ProgressDrawTarget::stderr());
    }
    bar.tick();
}
