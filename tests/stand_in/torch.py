"""The part of torch that ascend-tune and its rendered kernels use, over NumPy. See torch_npu.py."""

import mmap

import numpy as np

npu = None  # torch_npu puts its interface here


class dtype:
    def __init__(self, name):
        self.name = name
        self.numpy = np.dtype("uint16" if name == "bfloat16" else name)

    def __str__(self):
        return f"torch.{self.name}"


float16, bfloat16, float32 = map(dtype, ("float16", "bfloat16", "float32"))
uint8, int8, int16, int32, int64 = map(dtype, ("uint8", "int8", "int16", "int32", "int64"))


class Tensor:
    def __init__(self, array, dtype, device):
        self.array, self.dtype, self.device = array, dtype, device

    def __len__(self):
        return len(self.array)

    def __getitem__(self, part):
        return Tensor(self.array[part], self.dtype, self.device)

    def data_ptr(self):
        return self.array.ctypes.data

    def view(self, dtype):
        return Tensor(self.array.view(dtype.numpy), dtype, self.device)

    def fill_(self, value):
        assert self.dtype is not uint8, "a real NPU fills uint8 on its ARM cores, which is very slow"
        if not npu.fill(self.array.nbytes):
            self.array.fill(value)

    def sum(self):
        assert npu.fill(self.array.nbytes), "only the L2 flush sums"

    def copy_(self, source, non_blocking=False):
        self.array[...] = source.array

    def cpu(self):
        npu.synchronize()
        return Tensor(self.array.copy(), self.dtype, "cpu")

    def numpy(self):
        if self.device != "cpu":
            raise TypeError("can't convert npu:0 device type tensor to numpy")
        return self.array


def from_numpy(array):
    return Tensor(array, dtype(array.dtype.name), "cpu")


def empty(size, *, dtype, device, pin_memory=False):
    assert device == ("cpu" if pin_memory else "npu")
    # Shared, so that the process that plays the chip can write it.
    memory = mmap.mmap(-1, max(1, size * dtype.numpy.itemsize))
    return Tensor(np.frombuffer(memory, dtype.numpy, size), dtype, device)


zeros = empty
