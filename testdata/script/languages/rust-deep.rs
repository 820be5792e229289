#![allow(dead_code)]
use std::borrow::Cow;
use std::cell::{Cell, RefCell};
use std::collections::*;
use std::ffi::{CStr, CString, OsString};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, AtomicI32};
use std::sync::{Arc, Mutex};

trait Shape { fn area(&self) -> u64; }
struct Square { side: u64 }
#[repr(align(64))]
struct Wide { width: u8 }
impl Shape for Square { fn area(&self) -> u64 { self.side * self.side } }
impl Shape for Wide { fn area(&self) -> u64 { self.width as u64 } }
struct Node { n: i32, next: Option<Box<Node>> }

struct All<'a> {
    list: Node,
    rc: Rc<RefCell<Vec<u8>>>,
    arc: Arc<Mutex<String>>,
    shared_text: Arc<str>,
    shared_slice: Rc<[u16]>,
    cell: Cell<i8>,
    atomic: AtomicI32,
    flag: AtomicBool,
    boxed: Box<dyn Shape>,
    borrowed: &'a dyn Shape,
    counted: Arc<dyn Shape>,
    hashed: HashMap<String, Vec<i64>>,
    by_number: HashMap<u8, u64>,
    by_pair: HashMap<(u8, u8), bool>,
    none: HashMap<u8, u8>,
    hashed_set: HashSet<i32>,
    tree: BTreeMap<u32, u64>,
    no_tree: BTreeMap<u32, u64>,
    set: BTreeSet<&'a str>,
    ring: VecDeque<i32>,
    path: &'a Path,
    path_buf: PathBuf,
    os: OsString,
    c_string: CString,
    c_str: &'a CStr,
    cows: [Cow<'a, str>; 2],
}

#[inline(never)]
fn take(all: &All) -> u64 {
    let all = unsafe { std::ptr::read_volatile(&all) };
    all.boxed.area() + all.borrowed.area() + all.counted.area()
}

fn main() {
    let mut ring: VecDeque<i32> = (0..6).collect();
    for n in 6..9 {
        ring.pop_front();
        ring.push_back(n);
    }
    let mut by_number: HashMap<u8, u64> = (0..60).map(|n| (n, n as u64 * 3)).collect();
    by_number.retain(|n, _| n % 3 == 0);
    let square = Square { side: 2 };
    let all = All {
        list: Node { n: 1, next: Some(Box::new(Node { n: 2, next: None })) },
        rc: Rc::new(RefCell::new(vec![1, 2])),
        arc: Arc::new(Mutex::new("locked".into())),
        shared_text: "shared".into(),
        shared_slice: vec![7, 8].into(),
        cell: Cell::new(-3),
        atomic: AtomicI32::new(-4),
        flag: AtomicBool::new(true),
        boxed: Box::new(Square { side: 5 }),
        borrowed: &square,
        counted: Arc::new(Wide { width: 9 }),
        hashed: [("a".into(), vec![-1]), ("b".into(), vec![])].into(),
        by_number,
        by_pair: [((1, 2), true)].into(),
        none: HashMap::new(),
        hashed_set: [3, -1, 2].into(),
        tree: (0..190).map(|n| (n * 7 % 190, n as u64)).collect(),
        no_tree: BTreeMap::new(),
        set: ["y", "x"].into(),
        ring,
        path: Path::new("/a/b"),
        path_buf: "/c".into(),
        os: "os".into(),
        c_string: CString::new("owned").unwrap(),
        c_str: CStr::from_bytes_with_nul(b"lent\0").unwrap(),
        cows: ["lent".into(), String::from("owned").into()],
    };
    assert_eq!(take(&all), 38);
    let quoted = |entries: Vec<String>| format!("{{{}}}", entries.join(","));
    println!(
        r#"{{"list":{{"n":1,"next":{{"Some":{{"n":2,"next":"None"}}}}}},"rc":[1,2],"arc":"locked","shared_text":"shared","shared_slice":[7,8],
        "cell":-3,"atomic":-4,"flag":true,"boxed":{{"type":"app::Square","value":{{"side":5}}}},"borrowed":{{"type":"app::Square","value":{{"side":2}}}},
        "counted":{{"type":"app::Wide","value":{{"width":9}}}},"hashed":{:?},"by_number":{},"by_pair":[{{"key":{{"0":1,"1":2}},"value":true}}],"none":{{}},
        "hashed_set":[-1,2,3],"tree":{},"no_tree":{{}},"set":["x","y"],"ring":{:?},"path":{:?},"path_buf":{:?},"os":{:?},"c_string":{:?},"c_str":{:?},"cows":{:?}}}"#,
        all.hashed,
        quoted(all.by_number.iter().map(|(k, v)| format!(r#""{}":{}"#, k, v)).collect()),
        quoted(all.tree.iter().map(|(k, v)| format!(r#""{}":{}"#, k, v)).collect()),
        all.ring, all.path, all.path_buf, all.os, all.c_string, all.c_str, all.cows
    );
}
