//! A register on `std::net` and `std::thread`, with blocking clients.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::sync::Mutex;

use seedbed::check::op::RegisterOp;
use seedbed::check::{Linearizable, model};
use seedbed::proptest::prelude::*;

use super::*;

/// A request is a byte to write, or 0. The answer is the value after it.
fn attend(mut client: TcpStream, syncs: bool) -> io::Result<()> {
    static TURN: Mutex<()> = Mutex::new(());
    let mut request = [0];
    loop {
        client.read_exact(&mut request)?;
        let _turn = TURN.lock();
        let mut file = File::options().write(true).open("/value")?;
        if request != [0] {
            file.write_all(&request)?;
        }
        if syncs {
            file.sync_data()?;
        }
        client.write_all(&fs::read("/value")?)?;
    }
}

fn serve(syncs: bool) -> io::Result<()> {
    let listener = TcpListener::bind("0.0.0.0:7000")?;
    loop {
        let (client, _) = listener.accept()?;
        thread::spawn(move || attend(client, syncs));
    }
}

fn call(connection: &mut io::Result<TcpStream>, request: u8) -> io::Result<Outcome<u8>> {
    let (stream, mut answer) = (connection.as_mut().map_err(|error| error.kind())?, [0]);
    stream.write_all(&[request])?;
    stream.read_exact(&mut answer)?;
    Ok(Outcome::Ok(answer[0]))
}

async fn the_register_is_linearizable(sim: Sim, syncs: bool) -> Result {
    let builder = sim.node("register").process(move || serve(syncs));
    let node = builder
        .file("/value", [0])
        .ready_on_port(7000)
        .start()
        .await?;
    let history = sim
        .workload(prop_oneof![Just(0u8), 1..=u8::MAX])
        .operations(40)
        .clients(3, |_| TcpStream::connect("register:7000"))
        .faults(Faults::on(node).partitions().kills().power_loss().pauses())
        .run_blocking(call)
        .await?;
    let op = |request: &u8| match request {
        0 => RegisterOp::Read,
        value => RegisterOp::Write(*value),
    };
    let history = history.map(op, |value| Some(*value).filter(|value| *value != 0));
    history.check(Linearizable::new(model::Register::new()))
}

#[seedbed::claim(runs = 10)]
pub async fn a_threaded_server_stays_linearizable(sim: Sim) -> Result {
    the_register_is_linearizable(sim, true).await
}

#[seedbed::test(expect = "not-linearizable")]
async fn a_threaded_server_that_never_syncs_loses_a_write(sim: Sim) -> Result {
    the_register_is_linearizable(sim, false).await
}
