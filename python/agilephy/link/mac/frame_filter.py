# SPDX-License-Identifier: GPL-3.0-or-later
"""Selects the peer's frames among those received, and names the cause if there are none."""

import struct
from collections.abc import Callable, Sequence

from agilephy import wifi
from agilephy.link.counters import Counters
from agilephy.link.mac.frames.mpdu import (
    ENCRYPTED_FLAG,
    FULL_IDS_FLAG,
    SHORT_ID_MASK,
    FrameHeader,
    VersionError,
    unpack_frame,
)
from agilephy.link.mac.security import SessionKeys
from agilephy.link.mac.session import Session
from agilephy.link.settings import Settings

# Start-up can cause this many of each on a host that is fast enough.
_TOLERATED_OVERRUNS = 1
_TOLERATED_LATE_SLOTS = 10


class FrameFilter:
    """Parses, checks and decrypts frames, and counts each rejected one by its cause.

    Args:
        list_sessions: Returns the current session, then any other whose frames may arrive.

    Attributes:
        mismatch: Why a frame was rejected, if one was since the peer's latest frame.
    """

    def __init__(
        self,
        settings: Settings,
        is_leader: bool,
        keys: SessionKeys | None,
        counters: Counters,
        list_sessions: Callable[[], Sequence[Session]],
    ) -> None:
        self._settings, self._is_leader, self._keys = settings, is_leader, keys
        self._counters, self._list_sessions = counters, list_sessions
        self.mismatch: str | None = None
        self._foreign_link_id: int | None = None

    def open_frame(self, frame: wifi.Frame) -> tuple[FrameHeader, bytes] | None:
        """Return the header and the plaintext payload, or None if it is not from a valid peer."""
        counters, settings, keys = self._counters, self._settings, self._keys
        if not frame.fcs_ok:
            counters.fcs_errors += 1
            return None
        try:
            unpacked = unpack_frame(frame.psdu)
        except VersionError as error:
            self._record_mismatch(str(error))
            return None
        except struct.error:
            counters.malformed_frames += 1
            return None
        if unpacked is None:
            counters.foreign_frames += 1
            return None
        header, associated_data, payload = unpacked
        if header.link_id != settings.link_id:
            self._foreign_link_id = header.link_id
            counters.foreign_frames += 1
        elif header.is_from_leader == self._is_leader:
            if (header.session_id ^ self._list_sessions()[0].local_id) & SHORT_ID_MASK:
                role = "leader" if self._is_leader else "follower"
                self._record_mismatch(f"both endpoints have the role {role}")
            else:
                counters.echoes += 1
        elif header.fingerprint != settings.fingerprint:
            channels = ", ".join(map(str, settings.channels))
            self._record_mismatch(f"the peer's channels are not {channels}, in this order")
        elif header.flags & ENCRYPTED_FLAG != settings.has_key:
            self._record_mismatch(f"only {'this endpoint' if keys else 'the peer'} has a key")
        elif keys:
            return self._decrypt_frame(keys, header, associated_data, payload)
        else:
            return header, payload
        return None

    def diagnose_failure(self) -> str:
        """Return the most likely reason why the link carries no data."""
        counters = self._counters
        if self.mismatch:
            return self.mismatch
        late_count = counters.late_slots + counters.late_bursts
        if counters.overruns > _TOLERATED_OVERRUNS or late_count > _TOLERATED_LATE_SLOTS:
            return (
                f"the host is too slow for real time ({counters.overruns} overruns, "
                f"{counters.late_slots} late slots, {counters.late_bursts} late bursts): "
                "use a faster CPU, or the target rfnoc"
            )
        if counters.frames_received:
            return "frames were received from the peer, but it has stopped or does not receive ours"
        if self._foreign_link_id is not None:
            return f"the only link frames received have another link ID, {self._foreign_link_id}"
        if counters.fcs_errors or counters.foreign_frames:
            return (
                "frames are received, but none from the peer: "
                "check its channels, gains and antennas"
            )
        return "no frames are received: check that the peer is running, the gains, and the antennas"

    def _record_mismatch(self, cause: str) -> None:
        self._counters.mismatched_frames += 1
        self.mismatch = cause

    def _decrypt_frame(
        self, keys: SessionKeys, header: FrameHeader, associated_data: bytes, ciphertext: bytes
    ) -> tuple[FrameHeader, bytes] | None:
        """Return the header with the full IDs and the plaintext, or count a rejected frame."""
        if not header.flags & FULL_IDS_FLAG:
            expansions = (session.expand_ids(header) for session in self._list_sessions())
            if not (expanded := next(filter(None, expansions), None)):
                self._counters.foreign_frames += 1
                return None
            header = expanded
        if (payload := keys.decrypt_payload(header[:3], ciphertext, associated_data)) is None:
            self._counters.authentication_failures += 1
            self.mismatch = "frames fail authentication: the peer has a different key"
            return None
        return header, payload
