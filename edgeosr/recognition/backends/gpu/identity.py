"""What GPU and libraries this machine has. Asking makes no context."""

from msgspec import Struct

from edgeosr.errors import InputError


class NoGpu(InputError):
    """Its message is the cause alone, as the libraries gave it."""


class Device(Struct, frozen=True):
    """`cuda` is the newest that the driver can run, such as 12060 for 12.6."""

    name: str
    sm: int
    cuda: int
    shares_memory: bool

    def __str__(self) -> str:
        return f"{self.name} (sm_{self.sm}, CUDA {self.cuda // 1000}.{self.cuda % 1000 // 10})"


def find_device() -> Device:
    try:
        from pycuda import driver
    except ImportError as error:
        raise NoGpu(f"PyCUDA cannot be imported ({error})") from None
    try:
        driver.init()
        device = driver.Device(0)
        major, minor = device.compute_capability()
        integrated = bool(device.get_attribute(driver.device_attribute.INTEGRATED))
        return Device(device.name(), 10 * major + minor, driver.get_driver_version(), integrated)
    except driver.Error as error:
        raise NoGpu(f"CUDA has no GPU to use ({error})") from None


def tensorrt_version() -> str:
    try:
        import tensorrt
    except ImportError as error:
        raise NoGpu(f"TensorRT cannot be imported ({error})") from None
    if tuple(map(int, tensorrt.__version__.split(".")[:2])) < (10, 3):
        raise NoGpu(f"TensorRT is {tensorrt.__version__}, and 10.3 or later is needed")
    return str(tensorrt.__version__)
