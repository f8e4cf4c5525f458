//! A real pod's metrics: `exporter PORT QUEUE_LENGTH,REQUESTS_PER_SECOND,SLOWEST_SECONDS`.
//!
//! `GET /metrics` gives the page, and `GET /set/` with three such numbers changes the demand.
//! `GET /cpu/NANOCORES` makes it use that much CPU.
//! The lab builds this with `rustc` alone, so it uses nothing but `std`.

#[path = "../traffic.rs"]
mod traffic;

use std::{
    env,
    error::Error,
    fs,
    io::{self, BufRead, BufReader, Write},
    net::{Ipv4Addr, TcpListener, TcpStream},
    sync::{
        Mutex,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    thread,
    time::{Duration, Instant},
};

use traffic::{Demand, Traffic};

const BURN_PERIOD: Duration = Duration::from_millis(100);

static NANOCORES: AtomicU64 = AtomicU64::new(0);

fn main() -> Result<(), Box<dyn Error>> {
    let port: u16 = env::args().nth(1).ok_or("no port")?.parse()?;
    let demand = env::args().nth(2).and_then(|it| parse(&it));
    let traffic = &Mutex::new(Traffic::start(demand.ok_or("expected three numbers")?));
    let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, port))?;
    thread::scope(|scope| {
        scope.spawn(burn_cpu);
        for client in listener.incoming().flatten() {
            // A client that hangs up is no news.
            scope.spawn(move || drop(serve_connection(&client, traffic)));
        }
    });
    Ok(())
}

/// Goes by the kernel's count of this thread's CPU time, so that waiting for a core costs nothing.
fn burn_cpu() -> Option<()> {
    let used = || {
        // Yielding brings the count up to date.
        thread::yield_now();
        let nanoseconds = fs::read_to_string("/proc/thread-self/schedstat")
            .ok()?
            .split(' ')
            .next()?
            .parse()
            .ok()?;
        Some(Duration::from_nanos(nanoseconds))
    };
    let (mut owed, mut last) = (Duration::ZERO, Instant::now());
    loop {
        thread::sleep(BURN_PERIOD);
        let elapsed = std::mem::replace(&mut last, Instant::now()).elapsed();
        match NANOCORES.load(Relaxed) {
            0 => owed = used()?,
            nanocores => owed += Duration::from_nanos(nanocores).mul_f64(elapsed.as_secs_f64()),
        }
        while used()? < owed {
            let began = Instant::now();
            while began.elapsed() < Duration::from_micros(200) {}
        }
    }
}

fn parse(numbers: &str) -> Option<Demand> {
    let mut numbers = numbers.split(',').map(|it| it.parse().ok());
    let demand = Demand::new(numbers.next()??, numbers.next()??);
    Some(Demand {
        slowest_seconds: numbers.next()??,
        ..demand
    })
}

fn serve_connection(mut client: &TcpStream, traffic: &Mutex<Traffic>) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut lines = BufReader::new(client).lines();
    while let Some(request) = lines.next().transpose()? {
        while lines.next().transpose()?.is_some_and(|it| !it.is_empty()) {}
        let path = request.split(' ').nth(1).unwrap_or_default();
        let (status, body) = answer(path, &mut traffic.lock().expect("no holder panics"));
        let length = body.len();
        let reply = format!("HTTP/1.1 {status}\r\nContent-Length: {length}\r\n\r\n{body}");
        client.write_all(reply.as_bytes())?;
    }
    Ok(())
}

fn answer(path: &str, traffic: &mut Traffic) -> (&'static str, String) {
    if let Some(nanocores) = path.strip_prefix("/cpu/").and_then(|it| it.parse().ok()) {
        NANOCORES.store(nanocores, Relaxed);
        return ("200 OK", String::new());
    }
    match path.strip_prefix("/set/").and_then(parse) {
        Some(demand) => traffic.set(demand),
        None if path == "/metrics" => {}
        None => return ("404 Not Found", String::new()),
    }
    ("200 OK", traffic.to_string())
}
