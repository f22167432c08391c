import lungo as caffe
import numpy as np
from common import noise


class Pictures(caffe.Layer):
    """Each batch has another size, and is larger than the first."""

    def setup(self, bottom, top):
        self.count = int(self.param_str)

    def reshape(self, bottom, top):
        self.shape = (1 + self.count % 3, 3, 4 + 3 * (self.count % 4), 4 + self.count)
        top[0].reshape(*self.shape)
        top[1].reshape(self.shape[0], 1, (self.shape[2] - 1) // 2, (self.shape[3] - 1) // 2)

    def forward(self, bottom, top):
        top[0].data[...] = noise(self.count, *self.shape)
        top[1].data[...] = np.arange(top[1].count).reshape(top[1].data.shape) % 8
        self.count += 1

    def backward(self, top, propagate_down, bottom):
        pass


class Gain(caffe.Layer):
    def setup(self, bottom, top):
        self.blobs.add_blob(bottom[0].channels, 1, 1)
        self.blobs[0].data[...] = 1.5

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        top[0].data[...] = self.blobs[0].data * bottom[0].data

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[:, 0, 0] += (top[0].diff * bottom[0].data).sum(axis=(0, 2, 3))
        if propagate_down[0]:
            bottom[0].diff[...] = self.blobs[0].data * top[0].diff


class MeanSquare(caffe.Layer):
    def setup(self, bottom, top):
        pass

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[0] = np.mean(bottom[0].data ** 2)

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff[0] * 2 * bottom[0].data / bottom[0].count
