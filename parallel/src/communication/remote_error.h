// Serialises an exception, so that other processes can throw one of the same type.
#pragma once

#include <exception>
#include <string>

namespace tare {

std::string encode_error(const std::exception_ptr& error);
/// Rebuilds an exception, and adds the `rank` where it arose to the message. An exception that was not a
/// tare::Error becomes a ReplicaError.
std::exception_ptr decode_error(const std::string& encoded, int rank);

}  // namespace tare
