"""Writes a net as Python calls: `n.conv = layers.Convolution(n.data, num_output=8, ...)`."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .proto import caffe_pb2

# "Convolution": "convolution_param"
_OPTIONS_OF_TYPE = {
    field.message_type.name.removesuffix("Parameter"): field.name
    for field in caffe_pb2.LayerParameter.DESCRIPTOR.fields
    if field.name.endswith("_param")
}


def _assign(message: Any, name: str, value: Any) -> None:
    """A dict fills a message, and one value stands for a list of one."""
    if name not in message.DESCRIPTOR.fields_by_name:
        raise AttributeError(f"{message.DESCRIPTOR.name} has no field `{name}`")
    field = getattr(message, name)
    if hasattr(field, "extend"):
        is_one = isinstance(value, str | bytes | Mapping) or not isinstance(value, Iterable)
        for item in [value] if is_one else value:
            if isinstance(item, Mapping):
                _assign_all(field.add(), item)
            else:
                field.append(item)
    elif isinstance(value, Mapping):
        _assign_all(field, value)
    else:
        setattr(message, name, value)


def _assign_all(message: Any, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        _assign(message, name, value)


class Call:
    """A layer, with the tops that it reads."""

    def __init__(self, kind: str, bottoms: tuple["Top", ...], options: dict[str, Any]) -> None:
        for place, bottom in enumerate(bottoms):
            if not isinstance(bottom, Top):
                raise TypeError(f"bottom {place} of {kind} is {bottom!r}, and not a layer's top")
        self.kind = kind
        self.bottoms = bottoms
        self.tops = tuple(Top(self) for _ in range(options.pop("ntop", 1)))
        self.in_place = options.pop("in_place", False)
        self.options = options

    def fill(self, layer: Any) -> None:
        layer.type = self.kind
        own = getattr(layer, _OPTIONS_OF_TYPE.get(self.kind, ""), None)
        for name, value in self.options.items():
            is_own = own is not None and name in own.DESCRIPTOR.fields_by_name
            is_common = name in layer.DESCRIPTOR.fields_by_name
            _assign(own if is_own or (own is not None and not is_common) else layer, name, value)


class Top:
    def __init__(self, call: Call) -> None:
        self.call = call

    def to_proto(self) -> Any:
        return to_proto(self)


class _Writer:
    """What has no name gets its type and a number."""

    def __init__(self, names: Mapping[Top | Call, str]) -> None:
        self.names = dict(names)
        self.unnamed: Counter[str] = Counter()
        self.written: dict[Call, Any] = {}
        self.net = caffe_pb2.NetParameter()

    def name_of(self, thing: Top | Call, kind: str) -> str:
        if thing not in self.names:
            self.unnamed[kind] += 1
            self.names[thing] = f"{kind}{self.unnamed[kind]}"
        return self.names[thing]

    def blob_of(self, top: Top) -> str:
        return str(self.written[top.call].top[top.call.tops.index(top)])

    def add(self, last: Top | Call) -> None:
        """With all that it depends on, and without recursion, since nets can be deep."""
        waiting = [last.call if isinstance(last, Top) else last]
        while waiting:
            call = waiting[-1]
            unwritten = [top.call for top in call.bottoms if top.call not in self.written]
            if unwritten:
                waiting.append(unwritten[0])
            elif waiting.pop() not in self.written:
                self.write(call)

    def write(self, call: Call) -> None:
        layer = self.written[call] = self.net.layer.add()
        layer.bottom.extend(map(self.blob_of, call.bottoms))
        tops = [self.name_of(top, call.kind) for top in call.tops]
        layer.top.extend(layer.bottom if call.in_place else tops)
        layer.name = tops[0] if tops else self.name_of(call, call.kind)
        call.fill(layer)


def to_proto(*tops: Top | Call) -> Any:
    """The NetParameter that computes these."""
    writer = _Writer({})
    for top in tops:
        writer.add(top)
    return writer.net


class NetSpec:
    """Names tops by the attributes, or the keys, that they are assigned to."""

    tops: "OrderedDict[str, Top | Call]"

    def __init__(self) -> None:
        object.__setattr__(self, "tops", OrderedDict())

    def __setattr__(self, name: str, top: Top | Call) -> None:
        self.tops[name] = top

    def __getattr__(self, name: str) -> Any:
        try:
            return vars(self)["tops"][name]
        except KeyError:
            raise AttributeError(f"the net has no top `{name}`") from None

    __setitem__ = __setattr__

    def __getitem__(self, name: str) -> Any:
        return self.tops[name]

    def __delitem__(self, name: str) -> None:
        del self.tops[name]

    def __contains__(self, name: str) -> bool:
        return name in self.tops

    def keys(self) -> list[str]:
        return list(self.tops)

    def update(self, tops: Mapping[str, Top | Call]) -> None:
        self.tops.update(tops)

    def to_proto(self) -> Any:
        writer = _Writer({top: name for name, top in self.tops.items()})
        for top in self.tops.values():
            writer.add(top)
        return writer.net


class _Layers:
    """Each attribute makes a layer of that type, and gives its top, or `ntop` of them."""

    def __getattr__(self, kind: str) -> Callable[..., Any]:
        if kind.startswith("_"):
            raise AttributeError(kind)

        def make(*bottoms: Top, **options: Any) -> Any:
            call = Call(kind, bottoms, options)
            return call.tops[0] if len(call.tops) == 1 else call.tops or call

        return make


class _Params:
    """The enums of a layer type's options, as in `params.Pooling.MAX`."""

    def __getattr__(self, kind: str) -> Any:
        return getattr(caffe_pb2, f"{kind}Parameter")


layers = _Layers()
params = _Params()
