// An error on its way to other processes, which throw one of the same type.
#pragma once

#include <exception>
#include <string>

namespace tare {

std::string encode_error(const std::exception_ptr& error);
/// It names `rank`, where it arose. What was no Error becomes a ReplicaError.
std::exception_ptr decode_error(const std::string& encoded, int rank);

}  // namespace tare
