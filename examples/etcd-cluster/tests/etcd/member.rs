//! How a node joins its cluster.

use seedbed::Node;

pub fn flags(node: Node) -> [String; 6] {
    let members = node
        .peer_names()
        .iter()
        .map(|peer| format!("{peer}=http://{peer}:2380"));
    [
        format!("--name={node}"),
        format!("--initial-cluster={}", Vec::from_iter(members).join(",")),
        format!("--initial-advertise-peer-urls=http://{node}:2380"),
        format!("--advertise-client-urls=http://{node}:2379"),
        "--listen-peer-urls=http://0.0.0.0:2380".into(),
        "--listen-client-urls=http://0.0.0.0:2379".into(),
    ]
}
