import lungo as caffe
from common import PROBABILITIES, SCORES, TRUNK, draw_weights, input_layer, noise, report, write

start = "force_backward: true\n" + input_layer("data", 1, 3, 10, 10) + TRUNK
net = caffe.Net(write("dense.prototxt", start + SCORES + PROBABILITIES), caffe.TEST)
draw_weights(net)
net.save("dense.caffemodel")

sliding_scores = """
layer { name: "fc-conv" type: "Convolution" bottom: "pool" top: "fc"
        convolution_param { num_output: 5 kernel_size: 4 } }
"""
sliding = caffe.Net(
    write("sliding.prototxt", start + sliding_scores + PROBABILITIES),
    caffe.TEST,
    weights="dense.caffemodel",
)
sliding.params["fc-conv"][0].data.flat = net.params["fc"][0].data.flat
sliding.params["fc-conv"][1].data[...] = net.params["fc"][1].data
sliding.blobs["data"].reshape(2, 3, 14, 12)
sliding.reshape()
shape_before_forward = list(sliding.blobs["prob"].data.shape)
scores = sliding.forward(data=noise(1, 2, 3, 14, 12))["prob"]

# Views that are held across passes, and passes that start and end in the middle.
picture, filters = net.blobs["data"], net.params["conv"][0].data
pooled = net.blobs["pool"].data
picture.data[...] = noise(2, 1, 3, 10, 10)
for _ in range(3):
    net.forward(end="pool")
    net.blobs["pool"].diff[...] = pooled
    net.backward(start="pool")
    picture.data[...] += 0.05 * picture.diff
    filters *= 0.9
before_relu = net.forward(end="conv")["conv"].copy()
net.forward()
net.blobs["conv"].data[0, :4] = 0
report(
    shape_before_forward=shape_before_forward,
    scores=scores,
    dreamt=picture.data[0, 1, :3],
    before_relu=before_relu[0, 2, :2],
    lesioned=net.forward(start="pool")["prob"],
    filter_gradient=net.params["conv"][0].diff[0],
)
