# SPDX-License-Identifier: GPL-3.0-or-later
import random

import pytest

from agilephy.link.mac.arq.stream import ReorderBuffer, SendBuffer


@pytest.mark.parametrize("seed", range(5))
def test_stream_is_delivered_despite_loss_duplication_and_reordering(seed):
    rng = random.Random(seed)
    messages = [(rng.randrange(256), rng.randbytes(rng.choice((0, 5, 900)))) for _ in range(200)]
    send_buffer, reorder_buffer, in_flight, received = SendBuffer(4000), ReorderBuffer(4000), [], []
    for port, payload in messages:
        send_buffer.append_messages([payload], port, 1 << 20)
    while len(send_buffer):
        offset, data = send_buffer.pop_segment(rng.randint(1, 700))
        in_flight += [(offset, bytes(data))] * bool(data)
        if in_flight and rng.random() < 0.6:
            offset, data = in_flight.pop(rng.randrange(len(in_flight)))
            outcome = rng.random()
            if outcome < 0.7:
                received += reorder_buffer.add_segment(offset, data)
            if outcome > 0.5:
                send_buffer.mark_lost(offset, offset + len(data))
        send_buffer.acknowledge_offset(reorder_buffer.delivered_offset)
    assert received == messages
