import lungo as caffe
import numpy as np
from common import PROBABILITIES, SCORES, TRUNK, draw_weights, input_layer, noise, report, write

caffe.set_mode_cpu()
model = write("deploy.prototxt", input_layer("data", 4, 3, 10, 10) + TRUNK + SCORES + PROBABILITIES)
untrained = caffe.Net(model, caffe.TEST)
draw_weights(untrained)
untrained.save("net.caffemodel")
net = caffe.Net(model, "net.caffemodel", caffe.TEST)

blob = caffe.proto.caffe_pb2.BlobProto()
blob.ParseFromString(caffe.io.array_to_blobproto(100 + noise(1, 1, 3, 4, 4)).SerializeToString())
transformer = caffe.io.Transformer({"data": net.blobs["data"].data.shape})
transformer.set_transpose("data", (2, 0, 1))
transformer.set_mean("data", caffe.io.blobproto_to_array(blob)[0].mean(1).mean(1))
transformer.set_raw_scale("data", 255)
transformer.set_input_scale("data", 0.01)
transformer.set_channel_swap("data", (2, 1, 0))

pictures = [np.abs(noise(seed, 10, 10, 3)) / 4 for seed in range(6)]
prepared = np.array([transformer.preprocess("data", picture) for picture in pictures])
everything = net.forward_all(data=prepared)["prob"]

net.blobs["data"].reshape(1, 3, 10, 10)
net.blobs["data"].data[...] = prepared[5]
one = net.forward()["prob"]
datum = caffe.io.array_to_datum((255 * pictures[0][:2, :2]).astype(np.uint8), 3)
report(
    everything=everything,
    one=one,
    pool=net.blobs["pool"].data[0, 3],
    shapes=[[name, list(blob.data.shape)] for name, blob in net.blobs.items()],
    ends=[net.inputs, net.outputs],
    restored=transformer.deprocess("data", net.blobs["data"].data[0])[0],
    crops=caffe.io.oversample([pictures[0][:5, :4, :1]], (2, 2)),
    datum=[list(datum.SerializeToString()), caffe.io.datum_to_array(datum).tolist()],
)
