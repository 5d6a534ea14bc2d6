"""Times HLO modules on one core with XLA's CPU plugin, through the PJRT C API. Needs Linux and xla-cpu-pjrt."""

import ctypes
import os
import pathlib
import random
import statistics
import sysconfig
import time
from collections.abc import Sequence
from typing import Any, cast

from numpy.typing import NDArray

PLUGIN = pathlib.Path(sysconfig.get_path("purelib"), "xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so")
# The word of PJRT_Api that holds each function.
SLOTS = {
    "Error_Message": 6, "Plugin_Initialize": 8, "Event_Await": 13, "Client_Create": 15,
    "Client_AddressableDevices": 21, "Client_Compile": 25, "Client_BufferFromHostBuffer": 27,
    "LoadedExecutable_Execute": 60, "Buffer_Destroy": 63,
}  # fmt: skip
BUFFER_TYPES = {"int32": 4, "float32": 11}
# A CompileOptionsProto: any device, one replica, one partition.
COMPILE_OPTIONS = b"\x1a\x0f\x08" + b"\xff" * 9 + b"\x01\x20\x01\x28\x01"
# glibc's M_TRIM_THRESHOLD, M_MMAP_MAX and M_ARENA_MAX.
KEEP_FREED_MEMORY = {-1: 2**31 - 1, -4: 0, -8: 1}
DEVICE_COUNT, INT64_OPTION = b"cpu_device_count", 1
MOST_RESULTS = 8
FEWEST_TURNS = 5

Words = ctypes.Array[ctypes.c_uint64]
Field = int | bytes | Words


def words(*fields: Field) -> Words:
    """One word for each field: a number, or the address of something that the caller keeps alive."""
    values: list[Any] = [f if isinstance(f, int) else ctypes.cast(cast(Any, f), ctypes.c_void_p).value for f in fields]
    return (ctypes.c_uint64 * len(values))(*values)


def struct(*fields: Field) -> Words:
    """A PJRT struct starts with its size and a list of extensions."""
    return words(8 * (len(fields) + 2), 0, *fields)


def word_at(address: int) -> int:
    return ctypes.c_uint64.from_address(address).value


class Xla:
    def __init__(self) -> None:
        # Linux counts a running thread's time late if it is on another core.
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
        # Whether a run's buffers are fresh pages would otherwise depend on what was allocated before it.
        for option, value in KEEP_FREED_MEMORY.items():
            ctypes.CDLL(None).mallopt(option, value)
        # As in `tf2hlo run`: the default lets minimum and maximum drop NaNs.
        os.environ["XLA_FLAGS"] = "--xla_cpu_enable_fast_min_max=false " + os.environ.get("XLA_FLAGS", "")
        plugin = ctypes.CDLL(str(PLUGIN))
        plugin.GetPjrtApi.restype = ctypes.c_void_p
        self.api = plugin.GetPjrtApi()
        self.call("Plugin_Initialize")
        # The plugin starts a thread for each device, and by default has four to share the one core.
        one_device = struct(DEVICE_COUNT, len(DEVICE_COUNT), INT64_OPTION, 1, 1)
        self.client = self.call("Client_Create", one_device, 1, *[0] * 7)[6]
        self.device = word_at(self.call("Client_AddressableDevices", self.client, 0, 0)[1])

    def call(self, name: str, *fields: Field) -> list[int]:
        """Returns the fields as the plugin left them."""
        function = ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)(word_at(self.api + 8 * SLOTS[name]))
        error = function(arguments := struct(*fields))
        if error and name != "Error_Message":
            raise RuntimeError(ctypes.string_at(*self.call("Error_Message", error, 0, 0)[1:]).decode())
        return list(arguments)[2:]

    def compile(self, module: bytes) -> int:
        program = struct(module, len(module), b"hlo", 3)
        return self.call("Client_Compile", self.client, program, COMPILE_OPTIONS, len(COMPILE_OPTIONS), 0)[4]

    def upload(self, array: NDArray[Any]) -> int:
        layout = BUFFER_TYPES[array.dtype.name], words(*array.shape, 0), array.ndim, 0, 0
        return self.call(
            "Client_BufferFromHostBuffer", self.client, array.tobytes(), *layout, 0, self.device, *[0] * 4
        )[12]

    def seconds(self, executable: int, buffers: Sequence[int]) -> float:
        """The CPU time of one run, over all threads, without transfers."""
        arguments, results, done = words(*buffers), words(*[0] * MOST_RESULTS), words(0)
        fields = struct(*[0] * 12), words(arguments), 1, len(buffers), words(results), done, 0
        start = time.process_time()
        self.call("LoadedExecutable_Execute", executable, *fields)
        self.call("Event_Await", done[0])
        elapsed = time.process_time() - start
        for buffer in filter(None, results):
            self.call("Buffer_Destroy", buffer)
        return elapsed

    def race(self, modules: Sequence[bytes], arrays: Sequence[NDArray[Any]], budget: float) -> list[float]:
        """Each module's median time on the same arguments, from turns that take about `budget` seconds in all.

        A run inherits the caches and the free memory of the one before it, so each turn has a new order.
        """
        executables, buffers = [self.compile(module) for module in modules], [self.upload(array) for array in arrays]
        times: dict[int, list[float]] = {executable: [] for executable in executables}
        turns, end = 0, time.process_time() + budget
        while turns < FEWEST_TURNS or time.process_time() < end:
            for executable in random.sample(executables, len(executables)):
                times[executable].append(self.seconds(executable, buffers))
            turns += 1
        for buffer in buffers:
            self.call("Buffer_Destroy", buffer)
        return [statistics.median(times[executable]) for executable in executables]
