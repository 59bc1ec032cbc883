"""Plays a file over and over through each of GNU Radio's sinks. Only Debian's own Python has GNU Radio.

The arguments are the file, then a UDP port for each header type in turn. It prints its ZeroMQ ports.
"""

import sys

import numpy
import pmt
from gnuradio import blocks, gr, network, zeromq

path, *ports = sys.argv[1:]
tags = {
    (0, "rx_time"): pmt.make_tuple(pmt.from_uint64(1_800_000_000), pmt.from_double(0.25)),
    (10, "other"): pmt.to_pmt({"a": [1.5, None, "b"], "c": (True, 2**40, 1j)}),
    **{
        (20, kind): getattr(pmt, f"init_{kind}vector")(3, [1, 2, 3])
        for kind in ("u8", "s16", "u64", "f32", "c32", "c64")
    },
    (0, "rx_freq"): pmt.from_double(1e9),
    (30_000, "rx_freq"): pmt.from_double(2e9),
}
graph = gr.top_block()
stamps = [gr.tag_utils.python_to_tag((item, pmt.intern(key), value, pmt.PMT_F)) for (item, key), value in tags.items()]
source = blocks.vector_source_c(numpy.fromfile(path, "complex64").tolist(), repeat=True, tags=stamps)
throttle = blocks.throttle(8, 200e3)
graph.connect(source, throttle)
sinks = [network.udp_sink(8, 1, "127.0.0.1", int(port), header, 8968, True) for header, port in enumerate(ports)]
publishers = [
    zeromq.pub_sink(8, 1, "tcp://127.0.0.1:*", 100, passes, -1, key) for passes, key in ((False, ""), (True, "iq"))
]
for sink in (*sinks, *publishers):
    graph.connect(throttle, sink)
print(*(each.last_endpoint().rstrip("\0").rpartition(":")[2] for each in publishers), flush=True)
graph.start()
sys.stdin.read()
graph.stop()
graph.wait()
