//! A connection to PulseAudio, or to PipeWire's stand-in for it, that asks where our streams are.

use std::{
    env,
    ffi::CString,
    fs,
    io::{
        BufReader, {self},
    },
    os::unix::net::UnixStream,
    path::PathBuf,
    process,
};

use pulseaudio::protocol::{
    AuthParams, AuthReply, ClientInfoList, Command, CommandReply, LookupReply, Prop, Props, ProtocolError,
    SetClientNameReply, SinkInfoList, SinkInputInfoList, SourceInfoList, SourceOutputInfoList,
    SubscriptionMask, {self},
};

use super::Route;
use crate::live::devices::Direction;

/// The oldest that has all we ask for, and so the one with least to misread.
const VERSION: u16 = protocol::MIN_VERSION;

pub type Answer<T> = Result<T, ProtocolError>;

pub struct Client {
    socket: BufReader<UnixStream>,
    direction: Direction,
}

struct ServerStream {
    index: u32,
    client: Option<u32>,
    module: Option<u32>,
    device: u32,
}

struct Device {
    index: u32,
    module: Option<u32>,
    name: CString,
}

/// The streams and the devices of one direction.
pub struct Listing {
    our_clients: Vec<u32>,
    streams: Vec<ServerStream>,
    devices: Vec<Device>,
}

impl Client {
    /// `None` means that no server listens on the local socket.
    pub fn connect(direction: Direction) -> Answer<Option<Self>> {
        let Some(socket) = socket_path().and_then(|path| UnixStream::connect(path).ok()) else {
            return Ok(None);
        };
        // Otherwise the server is told who we are only if it has asked before our first message.
        rustix::net::sockopt::set_socket_passcred(&socket, true).map_err(io::Error::from)?;
        let mut client = Self { socket: BufReader::new(socket), direction };
        let cookie = pulseaudio::cookie_path_from_env().and_then(|path| fs::read(path).ok());
        // A local server knows its user without one, but insists on the length.
        let cookie = cookie.unwrap_or_else(|| vec![0; 256]);
        let login = AuthParams { version: VERSION, supports_shm: false, supports_memfd: false, cookie };
        client.ask::<AuthReply>(Command::Auth(login))?;
        let mut properties = Props::new();
        properties.set(Prop::ApplicationName, c"unhum");
        client.ask::<SetClientNameReply>(Command::SetClientName(properties))?;
        Ok(Some(client))
    }

    /// A socket on which the server writes whenever a stream of this direction comes, goes or changes.
    pub fn into_news(mut self) -> Answer<UnixStream> {
        self.send(Command::Subscribe(match self.direction {
            Direction::Input => SubscriptionMask::SOURCE_OUTPUT,
            Direction::Output => SubscriptionMask::SINK_INPUT,
        }))?;
        protocol::read_ack_message(&mut self.socket)?;
        Ok(self.socket.into_inner())
    }

    pub fn list(&mut self) -> Answer<Listing> {
        let process_id = format!("{}\0", process::id());
        let clients = self.ask::<ClientInfoList>(Command::GetClientInfoList)?.into_iter();
        let ours = clients.filter(|c| c.props.get(Prop::ApplicationProcessId) == Some(process_id.as_bytes()));
        // The two directions have types of their own, with the same fields.
        macro_rules! list {
            ($streams:ty, $ask_streams:ident, $device:ident, $devices:ty, $ask_devices:ident) => {
                Listing {
                    our_clients: ours.map(|client| client.index).collect(),
                    streams: Vec::from_iter(self.ask::<$streams>(Command::$ask_streams)?.into_iter().map(
                        |s| ServerStream {
                            index: s.index,
                            client: s.client_index,
                            module: s.owner_module_index,
                            device: s.$device,
                        },
                    )),
                    devices: Vec::from_iter(
                        self.ask::<$devices>(Command::$ask_devices)?.into_iter().map(|d| Device {
                            index: d.index,
                            module: d.owner_module_index,
                            name: d.name,
                        }),
                    ),
                }
            };
        }
        Ok(match self.direction {
            Direction::Input => {
                list!(
                    SourceOutputInfoList,
                    GetSourceOutputInfoList,
                    source_index,
                    SourceInfoList,
                    GetSourceInfoList
                )
            }
            Direction::Output => {
                list!(SinkInputInfoList, GetSinkInputInfoList, sink_index, SinkInfoList, GetSinkInfoList)
            }
        })
    }

    /// The name of the device that the server takes `name` for, which may be a number or an alias.
    pub fn look_up(&mut self, name: &str) -> Option<String> {
        let name = CString::new(name).ok()?;
        let LookupReply(index) = self
            .ask(match self.direction {
                Direction::Input => Command::LookupSource(name),
                Direction::Output => Command::LookupSink(name),
            })
            .ok()?;
        self.list().ok()?.device(index).map(Device::name)
    }

    fn ask<T: CommandReply>(&mut self, command: Command) -> Answer<T> {
        self.send(command)?;
        protocol::read_reply_message(&mut self.socket, VERSION).map(|(_, reply)| reply)
    }

    fn send(&mut self, command: Command) -> Answer<()> {
        let mut message = Vec::new();
        protocol::encode_command_message(&mut message, 0, &command, VERSION)?;
        Ok(io::Write::write_all(self.socket.get_mut(), &message)?)
    }
}

impl Device {
    fn name(&self) -> String {
        self.name.to_string_lossy().into()
    }
}

impl Listing {
    /// Of our newest stream. It is empty while there is none, or that is on no device.
    pub fn route(&self) -> Route {
        let is_ours =
            |stream: &&ServerStream| stream.client.is_some_and(|client| self.our_clients.contains(&client));
        let ours = self.streams.iter().filter(is_ours).max_by_key(|stream| stream.index);
        // A filter is a module with a device and a stream, which is moved like any other.
        let behind = |device: &&Device| {
            let stream = self.streams.iter().find(|s| s.module.is_some() && s.module == device.module)?;
            self.device(stream.device)
        };
        let devices = std::iter::successors(ours.and_then(|stream| self.device(stream.device)), behind);
        devices.take(self.devices.len()).map(Device::name).collect()
    }

    pub fn has_device(&self, name: &str) -> bool {
        self.devices.iter().any(|device| device.name() == name)
    }

    fn device(&self, index: u32) -> Option<&Device> {
        self.devices.iter().find(|device| device.index == index)
    }
}

/// Where libpulse looks. The crate's own search misreads two of these variables.
fn socket_path() -> Option<PathBuf> {
    let path = |variable| env::var_os(variable).map(PathBuf::from);
    match env::var("PULSE_SERVER") {
        Ok(server) => Some(server.strip_prefix("unix:").unwrap_or(&server).into()),
        Err(_) => Some(
            path("PULSE_RUNTIME_PATH").or(path("XDG_RUNTIME_DIR").map(|d| d.join("pulse")))?.join("native"),
        ),
    }
}
