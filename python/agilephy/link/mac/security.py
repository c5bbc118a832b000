# SPDX-License-Identifier: GPL-3.0-or-later
"""Key files, and the authenticated encryption of frames with AES-256-SIV (RFC 5297).

Each direction of each session has its own key, derived with HKDF-SHA-256 (RFC 5869) from the
pre-shared key and both endpoints' random 96-bit session IDs. The frame's headers are the associated
data, and the frame number in them is the nonce. SIV tolerates a repeated nonce, which only a
simulation that is repeated with one seed produces: it then reveals only that two frames are equal.
"""

import re
from codecs import BOM_UTF8
from functools import lru_cache
from pathlib import Path

from agilephy.link.mac.frames.mpdu import SESSION_ID_OCTETS, Cipher

KEY_OCTETS = 32

_KEY_COMMAND = "(umask 077; openssl rand -hex 32 > link.key)"
_MAX_FILE_OCTETS = 1024
_MIN_DISTINCT_OCTETS = 12  # A random key has fewer with a probability under 1e-21.
_SIV_KEY_OCTETS = 64
_CACHED_CIPHERS = 8  # Both directions of the current and the suspended session, and handshakes.


def check_key(key: bytes) -> bytes:
    """Return ``key``, or raise ValueError unless it is `KEY_OCTETS` bytes that look random."""
    if not isinstance(key, bytes) or len(key) != KEY_OCTETS:
        raise ValueError(f"key must be {KEY_OCTETS} bytes; load_key reads it from a file")
    if len(set(key)) < _MIN_DISTINCT_OCTETS:
        raise ValueError(f"the key is not random: it has {len(set(key))} distinct byte values")
    return key


def load_key(path: Path | str) -> bytes:
    """Read a key file: 64 hexadecimal digits, or 32 binary bytes. Errors never show its content."""
    with Path(path).open("rb") as file:
        content = file.read(_MAX_FILE_OCTETS)
    digits = content.removeprefix(BOM_UTF8).strip()
    try:
        if re.fullmatch(rb"[0-9a-fA-F]{%d}" % (2 * KEY_OCTETS), digits):
            return check_key(bytes.fromhex(digits.decode()))
        if len(content) == KEY_OCTETS and not content.isascii():
            return check_key(content)
        raise ValueError(
            f"a key file holds {2 * KEY_OCTETS} hexadecimal digits or {KEY_OCTETS} binary bytes, "
            f"not a passphrase; this one has {Path(path).stat().st_size} bytes"
        )
    except ValueError as error:
        raise ValueError(f"{path}: {error}. Create one with {_KEY_COMMAND}") from None


class SessionKeys:
    """Derives the cipher of each session and direction from a pre-shared ``key``."""

    def __init__(self, key: bytes) -> None:
        self._key = check_key(key)
        self.get_cipher = lru_cache(_CACHED_CIPHERS)(self._derive_cipher)

    def _derive_cipher(self, is_from_leader: bool, sender_id: int, receiver_id: int) -> Cipher:
        from cryptography.hazmat.primitives.ciphers.aead import AESSIV
        from cryptography.hazmat.primitives.hashes import SHA256
        from cryptography.hazmat.primitives.kdf.hkdf import HKDF

        salt = b"".join(
            session_id.to_bytes(SESSION_ID_OCTETS, "little")
            for session_id in (sender_id, receiver_id)
        )
        info = b"agilephy link from " + (b"leader" if is_from_leader else b"follower")
        return AESSIV(HKDF(SHA256(), _SIV_KEY_OCTETS, salt, info).derive(self._key))

    def decrypt_payload(
        self, session: tuple[bool, int, int], ciphertext: bytes, associated_data: bytes
    ) -> bytes | None:
        """Return the plaintext, or None unless authentic for the arguments of `get_cipher`."""
        from cryptography.exceptions import InvalidTag

        try:
            return self.get_cipher(*session).decrypt(ciphertext, [associated_data])
        except InvalidTag:
            return None
