//! The files as an agent sees them: all that its user can read, and nothing that it can change.
//!
//! Every folder is shown through an overlay, where a Unix socket refuses and a write stays in memory.
//! The kernel allows no overlay on a folder with mounts beneath it, so that one is rebuilt entry by entry.

use std::ffi::CString;
use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};
use std::{env, io};

use rustix::mount::{self, MountFlags, MountPropagationFlags, UnmountFlags};
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;
use walkdir::os::unix::FileTypeExt as _;

/// These are made anew.
const THE_KERNELS: [&str; 3] = ["/proc", "/sys", "/dev"];
/// By how their names begin. The last three are for models that run on this machine.
const DEVICES: [&str; 8] = [
    "null", "zero", "full", "random", "urandom", "nvidia", "dri", "dxg",
];
/// A larger file in a rebuilt folder is read-only.
const LARGEST_COPY: u64 = 16 << 20;
const CACHES: [&str; 4] = ["__pycache__", ".cache", ".npm", "node_modules"];
const MOST_LOOKED_AT: usize = 20_000;
/// A file's times come from a coarse clock.
const TICK: Duration = Duration::from_millis(10);

#[derive(Serialize, Deserialize)]
pub(super) struct Plan {
    /// Our own folder, which the agent reads as it is.
    ours: PathBuf,
    /// The outer ones first.
    writable: Vec<PathBuf>,
    real: Vec<PathBuf>,
    /// Files of ours, each with the one that it covers.
    covers: Vec<(PathBuf, PathBuf)>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Read,
    Write,
}

impl Plan {
    pub(super) fn new(
        ours: &Path,
        real: &[PathBuf],
        decoys: &[(PathBuf, PathBuf)],
    ) -> io::Result<Self> {
        let temporary = [env::temp_dir(), "/tmp".into(), "/var/tmp".into()];
        let folders = temporary.into_iter().chain(env::home_dir());
        let folders = folders.chain([env::current_dir()?]);
        let mut writable = Vec::from_iter(folders.filter_map(|it| it.canonicalize().ok()));
        writable.retain(|folder| folder.is_dir() && folder.parent().is_some());
        writable.sort();
        writable.dedup();

        let host = rustix::system::uname()
            .nodename()
            .to_string_lossy()
            .into_owned();
        let lookups = fs::read_to_string("/etc/nsswitch.conf").unwrap_or_default();
        let others = lookups.lines().filter(|line| !line.starts_with("hosts:"));
        let others = Vec::from_iter(others).join("\n");
        let mut covers = decoys.to_vec();
        for (name, text) in [
            ("resolv.conf", "nameserver 127.0.0.1\n".into()),
            ("hosts", format!("127.0.0.1 localhost {host}\n")),
            ("nsswitch.conf", format!("hosts: files dns\n{others}\n")),
        ] {
            if let Ok(covered) = Path::new("/etc").join(name).canonicalize() {
                fs::write(ours.join(name), text)?;
                covers.push((ours.join(name), covered));
            }
        }
        fs::create_dir(ours.join("view"))?;
        Ok(Self {
            ours: ours.canonicalize()?,
            writable,
            real: real.to_vec(),
            covers,
        })
    }

    /// Returns the view's root, and leaves this process in the folder of its layers.
    pub(super) fn build(&self) -> io::Result<PathBuf> {
        let private = MountPropagationFlags::PRIVATE | MountPropagationFlags::REC;
        mount::mount_change("/", private).map_err(failed("/"))?;
        let mounts = mount_points()?;
        let layers = self.ours.join("view");
        memory(&layers, c"mode=700")?;
        env::set_current_dir(&layers)?;
        let mut view = View {
            root: layers.join("root"),
            mounts,
            layers: 0,
        };
        fs::create_dir("empty")?;
        fs::create_dir(&view.root)?;
        memory(&view.root, c"mode=755")?;

        view.rebuild(Path::new("/"), Access::Read)?;
        view.add_the_kernels()?;
        for folder in &self.writable {
            fs::create_dir_all(view.place(folder))?;
            view.show(folder, Access::Write)?;
        }
        for path in &self.real {
            mount::mount_bind_recursive(path, view.make_place(path)?).map_err(failed(path))?;
        }
        for (own, covered) in &self.covers {
            // What has gone meanwhile needs no cover.
            let _ = bind_read_only(own, &view.place(covered));
        }
        bind_read_only(&self.ours, &view.make_place(&self.ours)?)?;
        make_read_only(&view.root)?;
        Ok(view.root)
    }
}

struct View {
    root: PathBuf,
    mounts: Vec<PathBuf>,
    /// How many there are. Each is a numbered folder with its `files`, and a link to the `folder` below.
    layers: usize,
}

impl View {
    fn place(&self, path: &Path) -> PathBuf {
        self.root.join(path.strip_prefix("/").unwrap_or(path))
    }

    /// The place of `path`, with something of its kind there to mount on.
    fn make_place(&self, path: &Path) -> io::Result<PathBuf> {
        let place = self.place(path);
        if !place.exists() {
            fs::create_dir_all(if path.is_dir() {
                &place
            } else {
                place.parent().unwrap_or(&place)
            })?;
        }
        if !place.exists() {
            File::create(&place)?;
        }
        Ok(place)
    }

    fn show(&mut self, folder: &Path, access: Access) -> io::Result<()> {
        let is_beneath = |mount: &PathBuf| mount != folder && mount.starts_with(folder);
        if !self.mounts.iter().any(is_beneath) {
            return self
                .overlay(folder, access)
                .or_else(|_| self.show_as_it_is(folder));
        }
        if access == Access::Write {
            let files = self.new_layer(folder)?.join("files");
            mount::mount_bind(files, self.place(folder)).map_err(failed(folder))?;
        }
        self.rebuild(folder, access)
    }

    fn overlay(&mut self, folder: &Path, access: Access) -> io::Result<()> {
        // By its descriptor, since a path may hold the commas and colons of the options.
        let flags = rustix::fs::OFlags::PATH | rustix::fs::OFlags::CLOEXEC;
        let opened = rustix::fs::open(folder, flags, rustix::fs::Mode::empty())?;
        let below = format!("/proc/self/fd/{}", opened.as_raw_fd());
        let options = match access {
            Access::Read => format!("userxattr,lowerdir={below}:empty"),
            Access::Write => {
                let layer = self.new_layer(folder)?;
                let layer = layer.display();
                format!("userxattr,lowerdir={below},upperdir={layer}/files,workdir={layer}/work")
            }
        };
        let (place, options) = (self.place(folder), CString::new(options)?);
        mount::mount("overlay", place, "overlay", MountFlags::empty(), &*options)
            .map_err(failed(folder))
    }

    /// For a file system that takes no overlay. One that could hold a socket is no such case.
    fn show_as_it_is(&self, folder: &Path) -> io::Result<()> {
        let is_the_main_one = folder.metadata()?.dev() == Path::new("/etc").metadata()?.dev();
        if is_the_main_one && fs::read_dir(folder).is_ok() {
            return Err(io::Error::other(format!(
                "no overlay on {}",
                folder.display()
            )));
        }
        bind_read_only(folder, &self.place(folder))
    }

    fn new_layer(&mut self, folder: &Path) -> io::Result<PathBuf> {
        self.layers += 1;
        let layer = PathBuf::from(self.layers.to_string());
        fs::create_dir_all(layer.join("work"))?;
        fs::create_dir(layer.join("files"))?;
        fs::set_permissions(layer.join("files"), folder.metadata()?.permissions())?;
        symlink(folder, layer.join("folder"))?;
        Ok(layer)
    }

    /// What its user cannot read stays empty.
    fn rebuild(&mut self, folder: &Path, access: Access) -> io::Result<()> {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (path, Ok(about)) = (entry.path(), entry.metadata()) else {
                continue;
            };
            match self.add(&path, &about, access) {
                Err(error) if path.symlink_metadata().is_ok() && is_ours_to_mend(&error) => {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn add(&mut self, path: &Path, about: &fs::Metadata, access: Access) -> io::Result<()> {
        let place = self.place(path);
        if about.is_symlink() {
            symlink(fs::read_link(path)?, place)
        } else if about.is_dir() {
            fs::create_dir(place)?;
            let is_the_kernels = THE_KERNELS.iter().any(|own| path == Path::new(own));
            if is_the_kernels {
                Ok(())
            } else {
                self.show(path, access)
            }
        } else if about.is_file() && access == Access::Write && about.len() <= LARGEST_COPY {
            fs::copy(path, place).map(drop)
        } else if about.is_file() {
            bind_read_only(path, &self.make_place(path)?)
        } else if about.file_type().is_socket() {
            File::create(place).map(drop)
        } else {
            Ok(())
        }
    }

    fn add_the_kernels(&self) -> io::Result<()> {
        let dev = self.place(Path::new("/dev"));
        for entry in fs::read_dir("/dev")?.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if name == "tty" || DEVICES.iter().any(|own| name.starts_with(own)) {
                let device = entry.path();
                mount::mount_bind(&device, self.make_place(&device)?).map_err(failed(&device))?;
            }
        }
        for (name, target) in [
            ("fd", "/proc/self/fd"),
            ("stdin", "fd/0"),
            ("stdout", "fd/1"),
            ("stderr", "fd/2"),
            ("ptmx", "pts/ptmx"),
        ] {
            symlink(target, dev.join(name))?;
        }
        fs::create_dir(dev.join("shm"))?;
        memory(&dev.join("shm"), c"mode=1777")?;
        fs::create_dir(dev.join("pts"))?;
        mount::mount(
            "devpts",
            dev.join("pts"),
            "devpts",
            MountFlags::empty(),
            c"ptmxmode=666",
        )
        .map_err(failed("/dev/pts"))?;

        let sys = Path::new("/sys");
        mount::mount_bind_recursive(sys, self.make_place(sys)?).map_err(failed(sys))?;
        for mount in self.mounts.iter().filter(|mount| mount.starts_with(sys)) {
            // One that is out of its user's reach is out of the agent's.
            let _ = make_read_only(&self.place(mount));
        }
        Ok(())
    }
}

/// Makes the view the root. Only a process in the new namespace can mount its `/proc`.
pub(super) fn move_in(root: &Path) -> io::Result<()> {
    env::set_current_dir(root)?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    mount::mount("proc", "proc", "proc", flags, None).map_err(failed("/proc"))?;
    for settings in ["proc/sys", "proc/sysrq-trigger"].map(Path::new) {
        if settings.exists() {
            bind_read_only(settings, settings)?;
        }
    }
    rustix::process::pivot_root(".", ".").map_err(failed("/"))?;
    mount::unmount(".", UnmountFlags::DETACH).map_err(failed("/"))
}

/// The files that have been written or removed `since`, less those of caches.
pub(super) fn changed(layers: &Path, since: SystemTime) -> Vec<PathBuf> {
    let since = (since - TICK)
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default();
    let is_new =
        |it: fs::Metadata| Duration::new(it.ctime() as u64, it.ctime_nsec() as u32) >= since;
    let is_no_cache = |it: &walkdir::DirEntry| !CACHES.iter().any(|name| it.file_name() == *name);
    let mut changed = Vec::new();
    for layer in fs::read_dir(layers).into_iter().flatten().flatten() {
        let Ok(folder) = fs::read_link(layer.path().join("folder")) else {
            continue;
        };
        let files = layer.path().join("files");
        let all = WalkDir::new(&files).into_iter().filter_entry(is_no_cache);
        for file in all.take(MOST_LOOKED_AT).flatten() {
            let holds_nothing = file.file_type().is_dir() || file.file_type().is_socket();
            if !holds_nothing && file.path().symlink_metadata().is_ok_and(is_new) {
                changed.extend(file.path().strip_prefix(&files).map(|it| folder.join(it)));
            }
        }
    }
    changed.sort();
    changed
}

/// Whether it is more than that one entry cannot be had.
fn is_ours_to_mend(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::Other
}

fn memory(place: &Path, options: &std::ffi::CStr) -> io::Result<()> {
    mount::mount("tmpfs", place, "tmpfs", MountFlags::empty(), options).map_err(failed(place))
}

/// It leaves nothing there unless it is read-only.
fn bind_read_only(path: &Path, place: &Path) -> io::Result<()> {
    mount::mount_bind(path, place)?;
    make_read_only(place).or_else(|error| {
        let unmounted = mount::unmount(place, UnmountFlags::DETACH);
        unmounted.map_err(failed(path)).and(Err(error))
    })
}

fn make_read_only(place: &Path) -> io::Result<()> {
    // The kernel lets us add to these, and take none away.
    let limits = MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
    let has = MountFlags::from_bits_truncate(rustix::fs::statvfs(place)?.f_flag.bits() as _);
    let flags = MountFlags::BIND | MountFlags::RDONLY | (has & limits);
    Ok(mount::mount_remount(place, flags, c"")?)
}

fn failed(path: impl AsRef<Path>) -> impl FnOnce(rustix::io::Errno) -> io::Error {
    move |error| io::Error::other(format!("cannot mount {}: {error}", path.as_ref().display()))
}

fn mount_points() -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let table = String::from_utf8_lossy(&table);
    let points = table.lines().filter_map(|line| line.split(' ').nth(4));
    let unescaped = |point: &str| {
        point
            .replace("\\040", " ")
            .replace("\\011", "\t")
            .replace("\\134", "\\")
    };
    Ok(points.map(|point| unescaped(point).into()).collect())
}
