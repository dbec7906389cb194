"""TensorRT's API over ONNX Runtime, reading and writing the bound addresses of a `FakeCuda`.

It is no evidence about hardware. `test_bindings.py` holds every public name here to the real
bindings, and slots keep our code from setting any other.
"""

import json
import time
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
import onnx
import onnxruntime

__version__ = "10.3.0"
ONLY_IN_10 = {
    "BuilderFlag.FP16",
    "BuilderFlag.PREFER_PRECISION_CONSTRAINTS",
    "ILayer.precision",
    "ILayer.set_output_type",
}


@dataclass
class Rig:
    """How the double behaves, by precision (or `glue`), and what it was asked."""

    cuda: object = None
    driver: bytes = b"1"
    dla_cores: int = 0
    build_steps: int = 2
    unparsable: bool = False
    unbuildable: set = field(default_factory=set)
    trips_over_top_k: bool = False
    spoil: dict = field(default_factory=dict)
    delay_s: dict = field(default_factory=dict)
    out_of_memory: bool = False
    faulty: bool = False
    builds: list = field(default_factory=list)
    cancelled: bool = False


rig = Rig()

BuilderFlag = IntEnum("BuilderFlag", "FP16 GPU_FALLBACK PREFER_PRECISION_CONSTRAINTS")
DataType = IntEnum("DataType", "FLOAT HALF INT32 UINT8")
DeviceType = IntEnum("DeviceType", "GPU DLA")
LayerInformationFormat = IntEnum("LayerInformationFormat", "JSON")
MemoryPoolType = IntEnum("MemoryPoolType", "WORKSPACE")
NetworkDefinitionCreationFlag = IntEnum("NetworkDefinitionCreationFlag", "STRONGLY_TYPED")
ProfilingVerbosity = IntEnum("ProfilingVerbosity", "DETAILED")
TensorIOMode = IntEnum("TensorIOMode", "INPUT OUTPUT")
_TYPES = {"float": "FLOAT", "float16": "HALF", "int32": "INT32", "uint8": "UINT8"}


class ILogger:
    Severity = IntEnum("Severity", "ERROR WARNING")

    def log(self, severity, msg):
        raise NotImplementedError


class IProgressMonitor:
    def phase_start(self, phase_name, parent_phase, num_steps):
        raise NotImplementedError

    def step_complete(self, phase_name, step):
        raise NotImplementedError

    def phase_finish(self, phase_name):
        raise NotImplementedError


class ITensor:
    __slots__ = ("_dtype",)

    def __init__(self, dtype):
        self._dtype = dtype

    @property
    def dtype(self):
        return self._dtype


class ILayer:
    __slots__ = ("_dtype", "_output_type", "precision")

    def __init__(self, dtype):
        self._dtype, self.precision, self._output_type = dtype, None, None

    @property
    def num_inputs(self):
        return 1

    def get_input(self, index):
        return ITensor(self._dtype)

    def get_output(self, index):
        return ITensor(self._dtype)

    def set_output_type(self, index, dtype):
        self._output_type = dtype


class INetworkDefinition:
    __slots__ = ("_flags", "_layers", "_model")

    def __init__(self, flags):
        self._flags, self._layers = flags, [ILayer(DataType.HALF), ILayer(DataType.FLOAT)]

    @property
    def num_layers(self):
        return len(self._layers)

    def get_layer(self, index):
        return self._layers[index]


class ParserError:
    def desc(self):
        return "no importer\nfor this node"


class OnnxParser:
    __slots__ = ("_network",)

    def __init__(self, network, logger):
        self._network = network

    def parse(self, model):
        self._network._model = model
        return not rig.unparsable

    @property
    def num_errors(self):
        return int(rig.unparsable)

    def get_error(self, index):
        return ParserError()


class ITimingCache:
    __slots__ = ("_content",)

    def __init__(self, content):
        self._content = content

    def serialize(self):
        return memoryview(self._content + b"+")


class IBuilderConfig:
    __slots__ = (
        "DLA_core", "_flags", "_limits", "_timings",
        "default_device_type", "profiling_verbosity", "progress_monitor",
    )  # fmt: skip

    def __init__(self):
        self._flags, self._limits, self.default_device_type = set(), {}, DeviceType.GPU

    def set_flag(self, flag):
        self._flags.add(flag)

    def set_memory_pool_limit(self, pool, pool_size):
        self._limits[pool] = pool_size

    def create_timing_cache(self, serialized_timing_cache):
        intact = not serialized_timing_cache.strip(b"+")
        return ITimingCache(serialized_timing_cache) if intact else None

    def set_timing_cache(self, cache, ignore_mismatch):
        self._timings = cache
        return True


class Builder:
    __slots__ = ("_logger",)

    def __init__(self, logger):
        self._logger = logger

    def create_network(self, flags):
        return INetworkDefinition(flags)

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        precision, monitor = _precision(network._model), config.progress_monitor
        rig.builds.append((precision, network, config))
        monitor.phase_start("Tactics", None, rig.build_steps)
        for step in range(rig.build_steps):
            time.sleep(0.005)
            if not monitor.step_complete("Tactics", step):
                rig.cancelled = True
                return None
        monitor.phase_finish("Tactics")
        if precision in rig.unbuildable or (rig.trips_over_top_k and b"TopK" in network._model):
            return self._logger.log(ILogger.Severity.ERROR, "Assertion failed\nin a tactic")
        return memoryview(rig.driver + network._model)


class Runtime:
    __slots__ = ("DLA_core", "_logger")

    def __init__(self, logger):
        self._logger = logger

    @property
    def num_DLA_cores(self):
        return rig.dla_cores

    def deserialize_cuda_engine(self, serialized_engine):
        rig.cuda.need_context()
        if not serialized_engine.startswith(rig.driver):
            return self._logger.log(ILogger.Severity.ERROR, "Serialization assertion failed")
        return ICudaEngine(serialized_engine[len(rig.driver) :], self._logger)


class EngineInspector:
    def get_engine_information(self, format):
        return json.dumps({"Layers": [{"LayerType": k} for k in ("kgen", "DLA", "kgen", "TopK")]})


class ICudaEngine:
    __slots__ = ("_events", "_logger", "_precision", "_session", "_tensors")

    def __init__(self, model, logger):
        self._session, self._precision = plain_session(model), _precision(model)
        self._logger, self._events = logger, rig.cuda.events
        # The order of an engine's tensors is TensorRT's to choose.
        tensors = (*self._session.get_inputs(), *self._session.get_outputs())
        self._tensors = {tensor.name: tensor for tensor in reversed(tensors)}

    def __del__(self):
        self._events.append("free engine")

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def get_tensor_dtype(self, name):
        return DataType[_TYPES[self._tensors[name].type[len("tensor(") : -1]]]

    def get_tensor_mode(self, name):
        is_input = any(name == source.name for source in self._session.get_inputs())
        return TensorIOMode.INPUT if is_input else TensorIOMode.OUTPUT

    def create_engine_inspector(self):
        return EngineInspector()

    def create_execution_context(self):
        rig.cuda.need_context()
        if rig.out_of_memory:
            return self._logger.log(ILogger.Severity.ERROR, "out of memory")
        return IExecutionContext(self)


class IExecutionContext:
    __slots__ = ("_addresses", "_engine")

    def __init__(self, engine):
        self._engine, self._addresses = engine, {}

    def __del__(self):
        self._engine._events.append("free context")

    def set_tensor_address(self, name, memory):
        self._addresses[name] = memory
        return type(memory) is int

    def execute_async_v3(self, stream_handle):
        if rig.faulty:
            self._engine._logger.log(ILogger.Severity.ERROR, "illegal memory access")
            return False
        session, precision = self._engine._session, self._engine._precision
        cuda, addresses = rig.cuda, dict(self._addresses)

        def read(source):
            dtype = np.uint8 if "uint8" in source.type else np.float32
            return cuda.memory[addresses[source.name]].view(dtype).reshape(source.shape)

        def compute():
            time.sleep(rig.delay_s.get(precision, 0))
            values = session.run(None, {x.name: read(x) for x in session.get_inputs()})
            values = rig.spoil.get(precision, list)(values)
            for output, value in zip(session.get_outputs(), values, strict=True):
                cuda.memory[addresses[output.name]][:] = value.reshape(-1).view(np.uint8)

        cuda.queue(stream_handle, compute)
        return True


def plain_session(model):
    """The graph as written. ONNX Runtime's own fusions reject Q/DQ in FP16."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def _precision(model):
    graph = onnx.load_model_from_string(model).graph
    if graph.name == "glue":
        return "glue"
    types = {tensor.data_type for tensor in graph.initializer}
    if onnx.TensorProto.INT8 in types:
        return "int8"
    return "fp16" if onnx.TensorProto.FLOAT16 in types else "fp32"
