//! Measures the history checkers. A wrong verdict ends the run with an error.

mod cost;
mod generate;
mod peer;
mod scale;

use anyhow::Result;

fn main() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    if let [flag, model, file] = &args[..]
        && flag == scale::CHILD
    {
        return scale::child(model, file);
    }
    let data = peer::data_folder()?;
    rows::print(peer::etcd(&data)?);
    rows::print(peer::kv(&data)?);
    scale::registers()?;
    scale::lists()
}
