//! Which of the program's code made a call that ended the run.

const FRAMES_SHOWN: usize = 8;

/// The innermost frames that are not the simulator's, a line each. Call it
/// [`on_host`](crate::on_host), and sparingly: reading debug symbols is slow.
pub fn callers() -> String {
    let trace = std::backtrace::Backtrace::force_capture().to_string();
    let mut frames: Vec<String> = Vec::new();
    for line in trace.lines().map(str::trim) {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(place), Some(frame)) => *frame += &format!(" ({place})"),
            _ => frames.extend(
                line.split_once(": ")
                    .map(|(_, function)| function.to_owned()),
            ),
        }
    }
    let is_shim = |frame: &&String| {
        frame.contains("seedbed_linux::") || frame.contains(env!("CARGO_MANIFEST_DIR"))
    };
    let is_std = |frame: &&String| {
        frame.contains("(/rustc/")
            || ["std::", "core::", "<"]
                .iter()
                .any(|start| frame.starts_with(start) && !frame.contains(" ("))
    };
    // A C library's frames have no source here, or one that is not an absolute path.
    let is_foreign = |frame: &&String| {
        is_std(frame) || !frame.contains(" (/") && !frame.contains(".rs:") && !frame.contains("::")
    };
    let outside = frames
        .iter()
        .skip_while(|frame| !frame.contains("end_run"))
        .skip_while(|frame| is_shim(frame) || is_foreign(frame));
    let own = outside
        .take_while(|frame| !is_shim(frame) && !frame.contains("seedbed::"))
        .filter(|frame| !is_foreign(frame));
    let lines = own
        .take(FRAMES_SHOWN)
        .map(|frame| format!("\n  from {frame}"));
    let mut text = String::from_iter(lines);
    if !text.contains(" (") {
        text += "\n  (a build with debug symbols shows the callers' files and lines)";
    }
    text
}
