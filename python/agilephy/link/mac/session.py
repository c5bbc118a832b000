# SPDX-License-Identifier: GPL-3.0-or-later
"""The session: the random IDs that bind one run of an endpoint to one run of its peer."""

import random

from agilephy.link.mac.frames.mpdu import (
    ENCRYPTED_FLAG,
    FORMAT_SHIFT,
    FORMATS,
    FULL_IDS_FLAG,
    SESSION_ID_OCTETS,
    SHORT_ID_MASK,
    FrameHeader,
    SessionFields,
    Timing,
)
from agilephy.link.settings import Settings


class Session:
    """Identifies both endpoints, so that frames from before a restart are rejected.

    An ID has 32 bits, or 96 with a key. It then is also a challenge: an authentic frame that is
    addressed to ``local_id`` cannot be older than this session.

    Attributes:
        local_id: This endpoint's session ID.
        peer_id: The peer's session ID, or 0 if unknown.
        is_established: Whether the peer has addressed a frame to ``local_id``.
    """

    def __init__(self, settings: Settings, is_leader: bool, rng: random.Random) -> None:
        self._settings, self._is_leader = settings, is_leader
        self.local_id = rng.randrange(1, SHORT_ID_MASK)
        if settings.has_key:
            self.local_id |= rng.getrandbits(8 * SESSION_ID_OCTETS) & ~SHORT_ID_MASK
        self.peer_id = 0
        self.is_established = False

    def bind_peer(self, peer_id: int) -> None:
        """Address subsequent frames to ``peer_id``."""
        self.peer_id = peer_id

    def mark_established(self) -> None:
        """Record that the peer has addressed a frame to ``local_id``."""
        self.is_established = True

    def expand_ids(self, header: FrameHeader) -> FrameHeader | None:
        """Return ``header`` with this session's full IDs, or None if it has other short IDs."""
        if header[1:3] != (self.peer_id & SHORT_ID_MASK, self.local_id & SHORT_ID_MASK):
            return None
        return FrameHeader(header.is_from_leader, self.peer_id, self.local_id, *header[3:])

    def get_header_fields(self, phy: str, timing: Timing, is_handshake: bool) -> SessionFields:
        """Return the fields of `FrameHeader` that all frames of a burst share.

        Args:
            phy: The best format of the local radio.
            is_handshake: Whether the peer may not know the full IDs.
        """
        flags = FORMATS.index(phy) << FORMAT_SHIFT
        if self._settings.has_key:
            flags |= ENCRYPTED_FLAG | FULL_IDS_FLAG * is_handshake
        ids = self.local_id, self.peer_id, self._settings.link_id
        return self._is_leader, *ids, self._settings.fingerprint, flags, timing
