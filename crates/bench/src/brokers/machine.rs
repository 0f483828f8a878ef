//! What the operating system says of a process, and which cores it may use. The figures come from Linux's `/proc`.

use std::fs;
use std::time::Duration;

use anyhow::{Context, Result};
use rustix::process::{Pid, Resource, getrlimit, setrlimit};

#[derive(Clone, Copy)]
pub struct Process(pub u32);

pub struct Thread {
    pub id: Pid,
    pub name: String,
    pub cpu_time: Duration,
}

impl Process {
    pub fn generator() -> Self {
        Self(std::process::id())
    }

    /// User and system time of all its threads, to the clock tick.
    pub fn cpu_time(self) -> Result<Duration> {
        cpu_time_in(&self.read("stat")?)
    }

    /// The CPU time of each thread that is still running, by its id, to the nanosecond.
    pub fn thread_times(self) -> Vec<(u32, Duration)> {
        let time = |thread: fs::DirEntry| {
            let nanoseconds =
                fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse().ok()?;
            Some((thread.file_name().to_str()?.parse().ok()?, Duration::from_nanos(nanoseconds)))
        };
        fs::read_dir(format!("/proc/{}/task", self.0)).into_iter().flatten().flatten().filter_map(time).collect()
    }

    pub fn threads(self) -> Result<Vec<Thread>> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.0))?.flatten();
        // A thread may end before it is read.
        let stats = threads.filter_map(|thread| fs::read_to_string(thread.path().join("stat")).ok());
        let thread = |stat: String| {
            let (id, name) = stat.rsplit_once(')').and_then(|(start, _)| start.split_once(" (")).context("no name")?;
            let id = Pid::from_raw(id.parse()?).context("a thread has no id")?;
            Ok(Thread { id, name: name.to_owned(), cpu_time: cpu_time_in(&stat)? })
        };
        stats.map(thread).collect()
    }

    /// The id and CPU time of each of a JVM's just-in-time compilers, known by their threads' names.
    pub fn compilers(self) -> Result<Vec<(Pid, Duration)>> {
        let compilers = self.threads()?.into_iter().filter(|thread| thread.name.contains(" CompilerThre"));
        Ok(compilers.map(|thread| (thread.id, thread.cpu_time)).collect())
    }

    pub fn rss_mb(self) -> Result<f64> {
        self.memory_mb("VmRSS:")
    }

    pub fn peak_rss_mb(self) -> Result<f64> {
        self.memory_mb("VmHWM:")
    }

    pub fn descriptors(self) -> Result<usize> {
        Ok(fs::read_dir(format!("/proc/{}/fd", self.0))?.count())
    }

    fn memory_mb(self, field: &str) -> Result<f64> {
        let status = self.read("status")?;
        let kibibytes = status.lines().find_map(|line| line.strip_prefix(field)).context("the broker has exited")?;
        Ok(kibibytes.trim_end_matches("kB").trim().parse::<f64>()? * 1024.0 / 1e6)
    }

    fn read(self, file: &str) -> Result<String> {
        let path = format!("/proc/{}/{file}", self.0);
        fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))
    }
}

fn cpu_time_in(stat: &str) -> Result<Duration> {
    // The name comes before the last bracket, and may hold spaces.
    let fields = stat.rsplit(')').next().unwrap_or_default().split_whitespace();
    let ticks = fields.skip(11).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()?;
    Ok(Duration::from_secs_f64(ticks / rustix::param::clock_ticks_per_second() as f64))
}

/// The cores that the benchmark was given.
#[derive(Clone)]
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
pub struct Cores(Vec<usize>);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The first core.
    Broker,
    /// The last core.
    Generator,
    Anywhere,
}

impl Cores {
    /// Moves this thread, and with it the threads and processes that it starts from now on.
    pub fn move_to(&self, place: Place) -> Result<()> {
        self.move_thread(None, place)
    }
}

#[cfg(target_os = "linux")]
impl Cores {
    pub fn find() -> Result<Self> {
        let allowed = rustix::thread::sched_getaffinity(None)?;
        Ok(Self((0..rustix::thread::CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect()))
    }

    pub fn move_thread(&self, thread: Option<Pid>, place: Place) -> Result<()> {
        let cores = match place {
            Place::Broker => &self.0[..1],
            Place::Generator => &self.0[self.0.len() - 1..],
            Place::Anywhere => &self.0[..],
        };
        let mut set = rustix::thread::CpuSet::new();
        cores.iter().for_each(|&core| set.set(core));
        Ok(rustix::thread::sched_setaffinity(thread, &set)?)
    }
}

#[cfg(not(target_os = "linux"))]
impl Cores {
    pub fn find() -> Result<Self> {
        anyhow::bail!("the benchmark needs Linux, to pin processes and to measure them")
    }

    pub fn move_thread(&self, _: Option<Pid>, _: Place) -> Result<()> {
        Self::find().map(drop)
    }
}

/// What a reader needs to know of this machine, and nothing that names it.
pub fn description() -> Result<String> {
    let field = |file, name| {
        let text = fs::read_to_string(file).ok()?;
        Some(text.lines().find(|line| line.starts_with(name))?.split_once(':')?.1.trim().to_owned())
    };
    let cores = Cores::find()?.0.len();
    let processor = field("/proc/cpuinfo", "model name").unwrap_or(std::env::consts::ARCH.to_owned());
    let memory = field("/proc/meminfo", "MemTotal").context("cannot read /proc/meminfo")?;
    let gibibytes = memory.trim_end_matches(" kB").parse::<f64>()? / (1024.0 * 1024.0);
    let release = fs::read_to_string("/proc/sys/kernel/osrelease")?;
    let linux = Vec::from_iter(release.split('.').take(2)).join(".");
    Ok(format!("{cores} cores of {processor} with {gibibytes:.0} GiB of memory, under Linux {linux}"))
}

/// Some rows hold a thousand sockets, and brokers inherit the limit. A row that lacks descriptors says so itself.
pub fn raise_open_file_limit() {
    let mut limit = getrlimit(Resource::Nofile);
    limit.current = limit.maximum;
    let _ = setrlimit(Resource::Nofile, limit);
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn work_and_memory_show_in_the_figures() {
        let this = Process::generator();
        let before = this.cpu_time().unwrap();
        let held = std::hint::black_box(vec![1_u8; 50_000_000]);
        assert!(this.rss_mb().unwrap() >= 50.0);
        drop(held);
        assert!(this.peak_rss_mb().unwrap() >= 50.0);
        assert!((0..10_000_000).any(|_| this.cpu_time().unwrap() > before));
    }
}
