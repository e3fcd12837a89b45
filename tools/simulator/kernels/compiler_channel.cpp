#include "simulator/kernels/compiler_channel.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <span>

#include "simulator/kernels/records.hpp"
#include "support/units.hpp"

namespace zemem::sim {
namespace {

// Sends or receives all of the bytes.
bool transfer(const CompilerChannel& channel, short direction, std::span<char> bytes) {
  while (!bytes.empty()) {
    std::array<pollfd, 2> watched{{{channel.socket, direction, 0}, {channel.alarm, POLLIN, 0}}};
    if (TEMP_FAILURE_RETRY(poll(watched.data(), watched.size(), -1)) < 0 || watched[1].revents != 0)
      return false;
    const ssize_t moved = direction == POLLIN
                              ? recv(channel.socket, bytes.data(), bytes.size(), MSG_DONTWAIT)
                              : send(channel.socket, bytes.data(), bytes.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
    if (moved < 0 && (errno == EAGAIN || errno == EINTR)) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(static_cast<std::size_t>(moved));
  }
  return true;
}

// A message is one record. In it are a record of one byte, a text, and any number of further records.
struct ChannelMessage {
  std::uint8_t number = 0;
  std::string text;
  std::vector<std::string> rest;
};

bool send_message(const CompilerChannel& channel, int number, std::string_view text,
                  std::span<const std::string> rest) {
  std::string body = joined_records({std::string(1, static_cast<char>(number)), text});
  for (const std::string& record : rest) append_record(body, record);
  std::string whole = joined_records({body});
  return transfer(channel, POLLOUT, whole);
}

std::optional<ChannelMessage> receive_message(const CompilerChannel& channel) {
  std::uint64_t size = 0;
  if (!transfer(channel, POLLIN, {reinterpret_cast<char*>(&size), sizeof size}) || size > 4 * GiB)
    return std::nullopt;
  std::string body(size, '\0');
  if (!transfer(channel, POLLIN, body)) return std::nullopt;
  const auto records = split_records(body);
  if (!records || records->size() < 2 || records->front().size() != 1) return std::nullopt;
  return ChannelMessage{static_cast<std::uint8_t>(records->front().front()), std::string(records->at(1)),
                        std::vector<std::string>(records->begin() + 2, records->end())};
}

}  // namespace

bool CompilerChannel::send(const CompilerRequest& request) const {
  return send_message(*this, static_cast<int>(request.task), request.options, {&request.module, 1});
}

bool CompilerChannel::send(const CompilerReply& reply) const {
  std::span<const std::string> result;
  if (reply.result) result = {&*reply.result, 1};
  return send_message(*this, reply.signal, reply.log, result);
}

std::optional<CompilerRequest> CompilerChannel::receive_request() const {
  auto message = receive_message(*this);
  if (!message || message->rest.size() != 1) return std::nullopt;
  return CompilerRequest{CompilerTask{message->number}, std::move(message->text),
                         std::move(message->rest[0])};
}

std::optional<CompilerReply> CompilerChannel::receive_reply() const {
  auto message = receive_message(*this);
  if (!message) return std::nullopt;
  CompilerReply reply{std::nullopt, std::move(message->text), message->number};
  if (!message->rest.empty()) reply.result = std::move(message->rest.front());
  return reply;
}

}  // namespace zemem::sim
