//! Clients that block, each on a simulated thread.

use std::fmt::Debug;
use std::rc::Rc;

use futures::channel::oneshot;
use proptest::strategy::Strategy;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::history::History;
use super::options::Workload;
use super::outcome::IntoOutcome;
use crate::error::Result;
use crate::host;

impl<S, C: 'static> Workload<S, C>
where
    S: Strategy<Value: Serialize + DeserializeOwned + Clone + 'static>,
{
    /// Like [`run`](Self::run), for a client library that blocks. Each client is made, called and
    /// dropped on a simulated thread of its own. Without the Linux shim a call is one step.
    pub async fn run_blocking<O>(
        self,
        call: impl Fn(&mut C, S::Value) -> O + 'static,
    ) -> Result<History<S::Value, O::Ret>>
    where
        O: IntoOutcome<Ret: Clone + Debug + 'static> + 'static,
    {
        let (count, make, call) = (self.options.clients, self.make.clone(), Rc::new(call));
        let start_thread = move |process| {
            let (make, call) = (make.clone(), call.clone());
            let name = format!("the thread of client {}", process % count as u64);
            host::on_its_own_thread(&name, move || {
                let mut client = make(process);
                move |(op, answer): (S::Value, oneshot::Sender<O>)| {
                    let _ = answer.send(call(&mut client, op));
                }
            })
        };
        let ask = async |thread: &mut Box<dyn FnMut(_)>, op| -> Result<_> {
            let (answer, answered) = oneshot::channel::<O>();
            thread((op, answer));
            answered.await?.into_outcome()
        };
        self.clients(count, start_thread).run(ask).await
    }
}
