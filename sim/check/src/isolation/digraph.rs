//! The dependency graph in a form that can be walked.

use super::graph::{Edge, Kind, TxnId};

pub(super) type Vertex = u32;

/// How transactions become vertices.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    /// One vertex each.
    Whole,
    /// A begin and a commit. A read-write edge runs from a begin to a commit, and the others from
    /// a commit to a begin, so the cycles are those with no two read-write edges in a row.
    Split,
}

impl Shape {
    pub fn begin(self, txn: TxnId) -> Vertex {
        txn << self as u32
    }

    pub fn commit(self, txn: TxnId) -> Vertex {
        self.begin(txn) + self as u32
    }

    pub fn txn(self, vertex: Vertex) -> TxnId {
        vertex >> self as u32
    }

    pub fn ends(self, edge: &Edge) -> (Vertex, Vertex) {
        match edge.kind {
            Kind::Rw => (self.begin(edge.from), self.commit(edge.to)),
            Kind::Onward => (self.commit(edge.from), self.commit(edge.to)),
            _ => (self.commit(edge.from), self.begin(edge.to)),
        }
    }
}

/// A step to a vertex, along an edge given by its position, or from a begin to its commit.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub to: Vertex,
    pub edge: u32,
}

impl Link {
    pub const NO_EDGE: u32 = u32::MAX;
}

pub(super) struct Digraph {
    starts: Vec<u32>,
    links: Vec<Link>,
}

impl Digraph {
    pub fn new(nodes: usize, edges: &[Edge], shape: Shape, keep: impl Fn(Kind) -> bool) -> Self {
        let split = if shape == Shape::Split {
            nodes as TxnId
        } else {
            0
        };
        let own = (0..split).map(|txn| {
            (
                shape.begin(txn),
                Link {
                    to: shape.commit(txn),
                    edge: Link::NO_EDGE,
                },
            )
        });
        let kept = edges.iter().zip(0..).filter(|(edge, _)| keep(edge.kind));
        let links = kept.map(|(edge, at)| {
            let (from, to) = shape.ends(edge);
            (from, Link { to, edge: at })
        });
        Self::from_links(nodes << shape as u32, own.chain(links))
    }

    fn from_links(vertices: usize, links: impl Iterator<Item = (Vertex, Link)> + Clone) -> Self {
        let mut starts = vec![0_u32; vertices + 2];
        links
            .clone()
            .for_each(|(from, _)| starts[from as usize + 2] += 1);
        for at in 2..starts.len() {
            starts[at] += starts[at - 1];
        }
        let mut placed = vec![Link { to: 0, edge: 0 }; starts[vertices + 1] as usize];
        links.for_each(|(from, link)| {
            let next = &mut starts[from as usize + 1];
            placed[*next as usize] = link;
            *next += 1;
        });
        starts.pop();
        Self {
            starts,
            links: placed,
        }
    }

    pub fn reversed(&self) -> Self {
        let links = (0..self.vertices() as Vertex).flat_map(|from| {
            self.out_of(from).iter().map(move |link| {
                (
                    link.to,
                    Link {
                        to: from,
                        edge: link.edge,
                    },
                )
            })
        });
        Self::from_links(self.vertices(), links)
    }

    pub fn vertices(&self) -> usize {
        self.starts.len() - 1
    }

    /// The steps of one pass over the graph.
    pub fn size(&self) -> usize {
        self.vertices() + self.links.len()
    }

    pub fn out_of(&self, vertex: Vertex) -> &[Link] {
        &self.links
            [self.starts[vertex as usize] as usize..self.starts[vertex as usize + 1] as usize]
    }

    /// Numbers the strongly connected components by Tarjan's method, so that no link leads to a
    /// higher number.
    pub fn components(&self) -> Vec<u32> {
        const UNSET: u32 = u32::MAX;
        let mut component = vec![UNSET; self.vertices()];
        // A vertex's height on `open` serves as its visiting number.
        let mut low = vec![UNSET; self.vertices()];
        let mut open: Vec<Vertex> = Vec::new();
        let mut path: Vec<(Vertex, u32, u32)> = Vec::new();
        let mut components = 0;
        // Edges mostly point forward in time, so starting from the end keeps the path short.
        for root in (0..self.vertices() as Vertex).rev() {
            let mut entering = (low[root as usize] == UNSET).then_some(root);
            loop {
                if let Some(vertex) = entering.take() {
                    low[vertex as usize] = open.len() as u32;
                    path.push((vertex, open.len() as u32, 0));
                    open.push(vertex);
                }
                let Some((vertex, height, next)) = path.last_mut() else {
                    break;
                };
                let vertex = *vertex as usize;
                if let Some(link) = self.out_of(vertex as Vertex).get(*next as usize) {
                    let to = link.to as usize;
                    if low[to] == UNSET {
                        entering = Some(link.to);
                        continue;
                    }
                    if component[to] == UNSET {
                        low[vertex] = low[vertex].min(low[to]);
                    }
                    *next += 1;
                    continue;
                }
                if low[vertex] == *height {
                    open.drain(*height as usize..)
                        .for_each(|member| component[member as usize] = components);
                    components += 1;
                }
                path.pop();
            }
        }
        component
    }
}
