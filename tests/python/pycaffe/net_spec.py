import lungo as caffe
from common import draw_weights, noise, report, write

L, P = caffe.layers, caffe.params

n = caffe.NetSpec()
n.data, n.target = L.Input(shape=[{"dim": [2, 3, 8, 8]}, {"dim": [2, 4]}], ntop=2)
n.conv = L.Convolution(
    n.data, kernel_size=3, num_output=6, weight_filler={"type": "xavier"}, param=[{"lr_mult": 2}]
)
n.relu = L.ReLU(n.conv, in_place=True, negative_slope=0.1)
halves = L.Slice(L.Pooling(n.relu, pool=P.Pooling.AVE, kernel_size=2, stride=2), ntop=2)
n["sum/1"] = L.Eltwise(*halves, operation=P.Eltwise.SUM, coeff=[1, -2])
n.up = L.Deconvolution(n["sum/1"], convolution_param={"num_output": 2, "kernel_size": [2, 3]})
n.unused = L.TanH(n.up, include={"phase": caffe.TEST})
n.silence = L.Silence(n.unused, ntop=0, include={"phase": caffe.TEST})
n.loss = L.EuclideanLoss(L.InnerProduct(n.up, num_output=4), n.target, loss_weight=0.5)

text = str(n.to_proto())
net = caffe.Net(write("net.prototxt", text), caffe.TRAIN)
draw_weights(net)
loss = net.forward(data=noise(1, 2, 3, 8, 8), target=noise(2, 2, 4))["loss"]
net.backward()
report(
    wire=list(n.to_proto().SerializeToString()),
    unnamed=[layer.name for layer in L.ReLU(L.DummyData(shape={"dim": [1]})).to_proto().layer],
    loss=loss,
    gradient=net.params["conv"][0].diff[0],
)
