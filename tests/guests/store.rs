//! A set of numbers behind a TCP port, for the tests of program nodes. A line with a number adds it,
//! and an empty line lists them. It syncs unless it is given `--no-sync`.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::thread;

fn serve(mut stream: TcpStream, syncs: bool) -> io::Result<()> {
    let mut line = String::new();
    BufReader::new(&stream).read_line(&mut line)?;
    match line.trim() {
        "" => {
            for entry in fs::read_dir("/data")? {
                writeln!(stream, "{}", entry?.file_name().display())?;
            }
        }
        "panic" => panic!("it was asked to"),
        number => {
            File::create(format!("/data/{number}"))?;
            if syncs {
                File::open("/data")?.sync_all()?;
            }
        }
    }
    writeln!(stream, "done")
}

fn main() -> io::Result<()> {
    let syncs = !std::env::args().any(|argument| argument == "--no-sync");
    fs::create_dir_all("/data")?;
    File::open("/")?.sync_all()?;
    for stream in TcpListener::bind("0.0.0.0:80")?.incoming() {
        thread::spawn(move || serve(stream?, syncs));
    }
    Ok(())
}
