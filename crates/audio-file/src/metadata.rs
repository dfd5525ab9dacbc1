//! The chunks that place a take on an editor's timeline, and what they say of its tracks.

use std::ops::Range;

use roxmltree::{Document, Node};

use crate::loudness;

pub type Id = [u8; 4];

/// Our own chunk, which tells what a file was cleaned from, and how.
pub const STAMP: Id = *b"unhm";
/// The chunks that are read. Others may hold peaks, overviews or checksums, which cleaning makes false.
pub(crate) const KEPT: [Id; 16] = [
    *b"bext", *b"iXML", *b"cue ", *b"LIST", *b"plst", *b"r64m", *b"smpl", *b"inst", *b"acid", *b"cart",
    *b"id3 ", *b"ID3 ", *b"_PMX", *b"axml", *b"chna", STAMP,
];
/// Room for cover art and years of markers, yet little memory.
const MOST_BYTES: u64 = 16 << 20;
/// Far more than the list of the largest recorder needs, and a cap on the parser's memory.
const MOST_TRACK_LIST_NODES: u32 = 20_000;
/// The description is the first field of `bext`.
const DESCRIPTION_BYTES: usize = 256;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chunk {
    pub id: Id,
    pub body: Vec<u8>,
}

#[derive(Clone, Debug, Default)]
pub struct Metadata {
    pub chunks: Vec<Chunk>,
    /// Whether a chunk was left out for its size.
    pub overflowed: bool,
}

impl Metadata {
    /// Whether a chunk of this size may be added. A refusal is remembered.
    pub(crate) fn has_room(&mut self, size: u64) -> bool {
        let fits = self.chunks.iter().map(|chunk| chunk.body.len() as u64).sum::<u64>() + size <= MOST_BYTES;
        self.overflowed |= !fits;
        fits
    }

    pub fn find(&self, id: Id) -> Option<&[u8]> {
        self.chunks.iter().find(|chunk| chunk.id == id).map(|chunk| &chunk.body[..])
    }

    /// Each iXML track name with its channel, counted from 0.
    pub fn track_names(&self) -> Vec<(String, usize)> {
        let Some(ixml) = self.find(*b"iXML") else { return Vec::new() };
        let text = String::from_utf8_lossy(&ixml[element(ixml, "TRACK_LIST").unwrap_or_default()]);
        let Some(list) = parse(&text) else { return Vec::new() };
        let name = |track| Some(child(track, "NAME")?.text()?.trim().to_owned());
        tracks(&list).filter_map(|(channel, track)| Some((name(track)?, channel))).collect()
    }

    /// The chunks for a cleaned file that holds the channels `kept`, of the `channels` that this one has.
    pub fn for_channels(&self, kept: &[usize], channels: usize) -> Vec<Chunk> {
        let unchanged = kept.iter().copied().eq(0..channels);
        let adapt = |chunk: &Chunk| {
            let body = match &chunk.id {
                &STAMP => return None,
                _ if unchanged => chunk.body.clone(),
                // These assign objects to channels, in ways that no subset can honour.
                b"chna" | b"axml" => return None,
                b"bext" => bext_for(&chunk.body, kept, channels),
                b"iXML" => ixml_for(&chunk.body, kept, channels),
                _ => chunk.body.clone(),
            };
            let mut chunk = Chunk { id: chunk.id, body };
            loudness::forget(&mut chunk);
            Some(chunk)
        };
        self.chunks.iter().filter_map(adapt).collect()
    }
}

fn bext_for(bext: &[u8], kept: &[usize], channels: usize) -> Vec<u8> {
    let (field, rest) = bext.split_at(DESCRIPTION_BYTES.min(bext.len()));
    let mut description =
        description_for(field.split(|&byte| byte == 0).next().unwrap_or(field), kept, channels);
    description.resize(field.len(), 0);
    [&description, rest].concat()
}

/// Field recorders list their tracks in the description, in lines such as `sTRK3=Boom`. The number is
/// the recorder's own, so the channel is the line's place wherever all channels have a line.
fn description_for(description: &[u8], kept: &[usize], channels: usize) -> Vec<u8> {
    let number = |line: &[u8]| -> Option<usize> {
        let digits = line.get(1..)?.strip_prefix(b"TRK")?.split(|&byte| byte == b'=').next()?;
        str::from_utf8(digits).ok()?.parse().ok()
    };
    let lines = || description.split_inclusive(|&byte| byte == b'\n');
    let listed: Vec<_> = lines().filter(|line| number(line).is_some()).collect();
    let line_for = |&channel: &usize| match listed.len() == channels {
        true => listed.get(channel),
        false => listed.iter().find(|line| number(line) == Some(channel + 1)),
    };
    let mut wanted = kept.iter().filter_map(line_for);
    // Each kept track takes the place, and the line ending, of a listed one.
    let rewrite = |line: &[u8]| match number(line) {
        Some(_) => Some([wanted.next()?.trim_ascii_end(), &line[line.trim_ascii_end().len()..]].concat()),
        None => Some(line.to_vec()),
    };
    lines().filter_map(rewrite).flatten().collect()
}

/// Only the lists of tracks are rewritten, so every other byte stays as the recorder wrote it.
fn ixml_for(ixml: &[u8], kept: &[usize], channels: usize) -> Vec<u8> {
    let mut ixml = ixml.to_vec();
    if let Some(range) = element(&ixml, "TRACK_LIST") {
        let list = track_list_for(&ixml[range.clone()], kept).unwrap_or_default();
        ixml.splice(range, list);
    }
    if let Some(range) = element(&ixml, "BWF_DESCRIPTION") {
        let text = range.start + "<BWF_DESCRIPTION>".len()..range.end - "</BWF_DESCRIPTION>".len();
        let description = description_for(&ixml[text.clone()], kept, channels);
        ixml.splice(text, description);
    }
    ixml
}

/// `None` means that the list is not XML, and had better be left out than be wrong.
fn track_list_for(list: &[u8], kept: &[usize]) -> Option<Vec<u8>> {
    // Only positions are wanted from the parser, so it sees a blank for each byte of a name that is not plain.
    let plain = |byte: u8| byte.is_ascii_graphic() && byte != b'&';
    let masked: String = list.iter().map(|&byte| if plain(byte) { byte.into() } else { ' ' }).collect();
    let document = parse(&masked)?;
    let mut entries = Vec::new();
    for (place, &channel) in kept.iter().enumerate() {
        if let Some((_, track)) = tracks(&document).find(|&(listed, _)| listed == channel) {
            let (whole, end) = (track.range(), track.last_child()?.range().end);
            let old = child(track, "INTERLEAVE_INDEX").map_or(end..end, |index| index.range());
            let new = format!("<INTERLEAVE_INDEX>{}</INTERLEAVE_INDEX>", place + 1);
            entries.push(
                [&list[whole.start..old.start], new.as_bytes(), &list[old.end..whole.end], b"\n"].concat(),
            );
        }
    }
    let opening = format!("<TRACK_LIST>\n<TRACK_COUNT>{}</TRACK_COUNT>\n", entries.len());
    Some([opening.as_bytes(), &entries.concat(), b"</TRACK_LIST>"].concat())
}

/// Where an element lies, tags and all. It is cut out before parsing, since recorders pad iXML with
/// zeros and put bare ampersands in its notes.
pub(crate) fn element(xml: &[u8], name: &str) -> Option<Range<usize>> {
    let find = |from: usize, text: &str| {
        Some(from + xml[from..].windows(text.len()).position(|window| window == text.as_bytes())?)
    };
    let (opening, closing) = (format!("<{name}"), format!("</{name}>"));
    let mut from = 0;
    loop {
        let start = find(from, &opening)?;
        from = find(start, ">")?;
        let is_named = matches!(xml[start + opening.len()], b'>' | b' ' | b'\t' | b'\r' | b'\n');
        if is_named && xml[from - 1] != b'/' {
            return Some(start..find(from, &closing)? + closing.len());
        }
    }
}

fn parse(list: &str) -> Option<Document<'_>> {
    let options = roxmltree::ParsingOptions { nodes_limit: MOST_TRACK_LIST_NODES, ..Default::default() };
    Document::parse_with_options(list, options).ok()
}

/// Each track with its channel, counted from 0.
fn tracks<'a>(list: &'a Document) -> impl Iterator<Item = (usize, Node<'a, 'a>)> {
    let channel =
        |track| child(track, "INTERLEAVE_INDEX")?.text()?.trim().parse::<usize>().ok()?.checked_sub(1);
    let entries = list.root_element().children().filter(|node| node.has_tag_name("TRACK"));
    entries.enumerate().map(move |(place, track)| (channel(track).unwrap_or(place), track))
}

fn child<'a>(track: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
    track.children().find(|node| node.has_tag_name(name))
}
