#include <algorithm>
#include <list>

#include "distributed/transport.h"

namespace rushlight::distributed {
namespace {

class Loopback final : public Transport {
 public:
  Position position() const override { return {}; }
  int core_sharers() const override { return 1; }

  Request send(std::span<const std::byte> bytes, int /*rank*/, int tag) override {
    return post({.request = ++last_request_, .tag = tag, .is_send = true, .source = bytes});
  }
  Request receive(std::span<std::byte> bytes, int /*rank*/, int tag) override {
    return post({.request = ++last_request_, .tag = tag, .is_send = false, .destination = bytes});
  }
  bool is_done(Request request) override {
    return std::ranges::find(unmatched_, request, &Half::request) == unmatched_.end();
  }
  void cancel(Request request) override {
    unmatched_.remove_if([&](const Half& half) { return half.request == request; });
  }
  void close() override {}

 private:
  struct Half {
    Request request;
    int tag;
    bool is_send;
    std::span<const std::byte> source = {};
    std::span<std::byte> destination = {};
  };

  Request post(const Half& half) {
    const auto other = std::ranges::find_if(unmatched_, [&](const Half& each) {
      return each.tag == half.tag && each.is_send != half.is_send;
    });
    if (other == unmatched_.end()) return unmatched_.emplace_back(half).request;
    std::ranges::copy((half.is_send ? half : *other).source,
                      (half.is_send ? *other : half).destination.begin());
    unmatched_.erase(other);
    return half.request;
  }

  std::list<Half> unmatched_;
  Request last_request_ = 0;
};

}  // namespace

std::unique_ptr<Transport> make_loopback() { return std::make_unique<Loopback>(); }

}  // namespace rushlight::distributed
