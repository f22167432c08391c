// Messages in protobuf's own language. Both functions throw Error for a fault in them, which they
// lay on `field`.
#pragma once

#include <google/protobuf/descriptor.h>
#include <google/protobuf/descriptor.pb.h>

#include <memory>
#include <string>

namespace lungo::prototxt {

/// Adds the messages and enums of `text` to the file, with their comments.
void parse_into(google::protobuf::FileDescriptorProto& file, const std::string& field,
                const std::string& text);

/// Without a `field`, a fault is laid on the message in which it lies.
std::unique_ptr<google::protobuf::DescriptorPool> build_pool(
    const google::protobuf::FileDescriptorProto& file, const std::string& field);

}  // namespace lungo::prototxt
