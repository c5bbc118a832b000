-- SPDX-License-Identifier: GPL-3.0-or-later
-- A Wireshark dissector for the link's frames, whose formats mac/frames/ defines.
-- Install it with: agilephy link --dissector > ~/.local/lib/wireshark/plugins/agilephy.lua

local PROTOCOL_VERSION = 2
local ETHERTYPE = 0x88b5
local HEADER_OCTETS, FULL_IDS_OCTETS, TAG_OCTETS, CHECKSUM_OCTETS = 24, 16, 16, 2
local ROLE_PREFIXES = { [0x024c] = "Leader", [0x0246] = "Follower" }
local FRAME_TYPES = { [0] = "Probe", "Block ack", "Data", "Real-time" }
local FORMATS = { [0] = "non-HT", "HT with BCC", "HT", "VHT" }

local protocol = Proto("agilephy", "AgilePHY link")
local fields = {}
for _, field in ipairs({
    { "role", "Sender", "string" },
    { "session", "Session ID", "uint32", base.HEX },
    { "version", "Protocol version", "uint8" },
    { "link_id", "Link ID", "uint8" },
    { "fingerprint", "Hash of the channel list", "uint16", base.HEX },
    { "latency_ms", "Host latency (ms)", "double" },
    { "retune_ms", "Retune time (ms)", "double" },
    { "queue_depth", "Retune queue depth", "uint8" },
    { "format", "Best PPDU format", "uint8", base.DEC, FORMATS, 0xc0 },
    { "has_full_ids", "Has full session IDs", "bool", 8, nil, 0x20 },
    { "encrypted", "Encrypted", "bool", 8, nil, 0x10 },
    { "type", "Frame type", "uint8", base.DEC, FRAME_TYPES, 0x0f },
    { "number", "Frame number", "uint64" },
    { "slot", "Slot", "uint64" },
    { "offset_us", "Start within the slot (us)", "uint24" },
    { "full_ids", "Rest of the session IDs", "bytes" },
    { "tag", "Synthetic IV", "bytes" },
    { "ciphertext", "Ciphertext", "bytes" },
    { "checksum", "Checksum", "uint16", base.HEX },
    { "grant.channel", "Data channel index", "uint8" },
    { "grant.share", "Follower's airtime share (of 255)", "uint8" },
    { "grant.idle_slots", "Idle slots before this one", "uint8" },
    { "grant.probe", "Probe channel index", "uint8" },
    { "ack.offset", "Delivered stream offset", "uint64" },
    { "ack.highest", "Highest frame number received", "uint64" },
    { "ack.rx_inactive", "Slots with an inactive receiver", "uint32", base.HEX },
    { "ack.airtime", "Requested airtime (of 255)", "uint8" },
    { "ack.rendezvous", "Rendezvous channel index (255: none)", "uint8" },
    { "ack.age", "Frames before the highest", "uint16" },
    { "ack.snr_db", "Effective SNR (dB)", "double" },
    { "ack.pilot_dbfs", "Pilot power (dBFS)", "double" },
    { "ack.missing", "Bitmap of missing frames", "bytes" },
    { "segment.offset", "Stream offset", "uint64" },
    { "segment.length", "Length", "uint16" },
    { "segment.data", "Data", "bytes" },
    { "datagram.sequence", "Sequence number", "uint32" },
    { "datagram.age_us", "Age (us)", "int32" },
    { "datagram.length", "Length", "uint16" },
    { "datagram.data", "Data", "bytes" },
}) do
    local name, label, kind = field[1], field[2], field[3]
    fields[name] = ProtoField[kind]("agilephy." .. name, label, field[4], field[5], field[6])
end
protocol.fields = fields

local source_address = Field.new("wlan.sa")

-- Reads consecutive little-endian fields from a buffer.
local Reader = {}
Reader.__index = Reader

function Reader.new(buffer, offset, limit)
    return setmetatable({ buffer = buffer, offset = offset, limit = limit }, Reader)
end

function Reader:take_range(octets)
    self.offset = self.offset + octets
    return self.buffer(self.offset - octets, octets)
end

function Reader:add_field(tree, name, octets)
    if octets > 0 then
        local range = self:take_range(octets)
        tree:add_le(fields[name], range)
        return range
    end
end

function Reader:add_scaled_field(tree, name, octets, scale, bias)
    local range = self:take_range(octets)
    tree:add(fields[name], range, range:le_uint() * scale + (bias or 0))
end

local function dissect_schedule(reader, tree)
    local schedule_octets = reader:take_range(1):uint()
    local schedule_end = reader.offset + schedule_octets
    while reader.offset < schedule_end do
        local grant = tree:add(reader.buffer(reader.offset, 3), "Slot grant")
        reader:add_field(grant, "grant.channel", 1)
        reader:add_field(grant, "grant.share", 1)
        local counts = reader:take_range(1)
        grant:add(fields["grant.idle_slots"], counts, counts:bitfield(0, 5))
        for _ = 1, counts:bitfield(5, 3) do
            reader:add_field(grant, "grant.probe", 1)
        end
    end
end

local function dissect_block_ack(reader, tree)
    reader:add_field(tree, "ack.offset", 8)
    reader:add_field(tree, "ack.highest", 8)
    reader:add_field(tree, "ack.rx_inactive", 4)
    reader:add_field(tree, "ack.airtime", 1)
    reader:add_field(tree, "ack.rendezvous", 1)
    for _ = 1, reader:take_range(1):uint() do
        local measurement = tree:add(reader.buffer(reader.offset, 4), "Measurement")
        reader:add_field(measurement, "ack.age", 2)
        reader:add_scaled_field(measurement, "ack.snr_db", 1, 0.25, -10)
        reader:add_scaled_field(measurement, "ack.pilot_dbfs", 1, -0.5)
    end
    reader:add_field(tree, "ack.missing", reader.limit - reader.offset)
end

local function dissect_segments(reader, tree)
    while reader.offset < reader.limit do
        local segment = tree:add(reader.buffer(reader.offset, 10), "Stream segment")
        reader:add_field(segment, "segment.offset", 8)
        local length = reader:add_field(segment, "segment.length", 2):le_uint()
        reader:add_field(segment, "segment.data", length)
    end
end

local function dissect_datagrams(reader, tree)
    while reader.offset < reader.limit do
        local datagram = tree:add(reader.buffer(reader.offset, 10), "Datagram")
        reader:add_field(datagram, "datagram.sequence", 4)
        reader:add_field(datagram, "datagram.age_us", 4)
        local length = reader:add_field(datagram, "datagram.length", 2):le_uint()
        reader:add_field(datagram, "datagram.data", length)
    end
end

local BODY_DISSECTORS = { dissect_block_ack, dissect_segments, dissect_datagrams }

function protocol.dissector(buffer, packet, root)
    -- Other programs use this experimental EtherType too.
    local source = source_address()
    local role = source and ROLE_PREFIXES[source.range(0, 2):uint()]
    if not role or buffer:len() < HEADER_OCTETS or buffer(0, 1):uint() ~= PROTOCOL_VERSION then
        return 0
    end
    local tree, reader = root:add(protocol, buffer()), Reader.new(buffer, 0, buffer:len())
    tree:add(fields.role, role):set_generated()
    tree:add(fields.session, source.range(2, 4):le_uint()):set_generated()
    reader:add_field(tree, "version", 1)
    reader:add_field(tree, "link_id", 1)
    reader:add_field(tree, "fingerprint", 2)
    reader:add_scaled_field(tree, "latency_ms", 2, 0.01)
    reader:add_scaled_field(tree, "retune_ms", 2, 0.01)
    reader:add_field(tree, "queue_depth", 1)
    local control = reader:take_range(1)
    for _, name in ipairs({ "format", "has_full_ids", "encrypted", "type" }) do
        tree:add(fields[name], control)
    end
    local frame_type = control:bitfield(4, 4)
    local number = reader:add_field(tree, "number", 6):le_uint64()
    local slot = reader:add_field(tree, "slot", 5):le_uint64()
    reader:add_field(tree, "offset_us", 3)
    reader:add_field(tree, "full_ids", control:bitfield(2, 1) * FULL_IDS_OCTETS)

    packet.cols.protocol = "AgilePHY"
    packet.cols.info = string.format("%s: %s, frame %s, slot %s",
        role, FRAME_TYPES[frame_type] or "Unknown", tostring(number), tostring(slot))

    if control:bitfield(3, 1) == 1 then
        reader:add_field(tree, "tag", TAG_OCTETS)
        reader:add_field(tree, "ciphertext", reader.limit - reader.offset)
    else
        reader.limit = reader.limit - CHECKSUM_OCTETS
        dissect_schedule(reader, tree)
        if BODY_DISSECTORS[frame_type] then
            BODY_DISSECTORS[frame_type](reader, tree)
        end
        tree:add_le(fields.checksum, buffer(reader.limit, CHECKSUM_OCTETS))
    end
    return buffer:len()
end

DissectorTable.get("ethertype"):add(ETHERTYPE, protocol)
