#include "device/account.h"

#include <mutex>

#include "base/fail.h"
#include "device/arena.h"
#include "device/headroom.h"

namespace tare {
namespace {
std::mutex accounts_mutex;
}

Account::Use& Account::use_of(Device device) const {
  const auto found = std::ranges::find(uses_, device, &Use::device);
  Use& use = found != uses_.end() ? *found : uses_.emplace_back(Use{device});
  use.stats.limit = limit_;
  use.stats.reserved = use.stats.live;
  return use;
}

void Account::charge(Device device, std::size_t bytes, OwnerTag owner) {
  const std::lock_guard lock(accounts_mutex);
  for (const Account* account = this; account != nullptr; account = account->parent()) {
    const Use& use = account->use_of(device);
    if (Bytes(bytes) > account->limit_ - use.stats.live)
      throw OutOfMemory({device, Bytes(bytes), use.stats, use.owners.largest_first(), {}, true});
  }
  for (const Account* account = this; account != nullptr; account = account->parent()) {
    Use& use = account->use_of(device);
    use.owners.add(owner, bytes);
    use.stats.live = use.stats.live + Bytes(bytes);
    use.stats.peak = std::max(use.stats.peak, use.stats.live);
    ++use.stats.allocations;
  }
}

void Account::refund(Device device, std::size_t bytes, OwnerTag owner) noexcept {
  const std::lock_guard lock(accounts_mutex);
  for (const Account* account = this; account != nullptr; account = account->parent()) {
    Use& use = account->use_of(device);
    use.owners.remove(owner, bytes);
    use.stats.live = use.stats.live - Bytes(bytes);
  }
}

void Account::set_limit(Bytes limit) {
  Arena::release_idle();
  const std::lock_guard lock(accounts_mutex);
  for (const Use& use : uses_) {
    if (use.stats.live > limit) {
      fail<ValueError>(
          "set_limit: a budget of {} is below the {} of its tensors that are live on {}; free some first{}",
          limit, use.stats.live, use.device, list_owners("The largest owners", use.owners.largest_first()));
    }
  }
  limit_ = limit;
  ++limits_changed();
}

memory::Stats Account::stats(Device device) const {
  const std::lock_guard lock(accounts_mutex);
  return use_of(device).stats;
}

std::vector<memory::Owner> Account::owners(Device device) const {
  const std::lock_guard lock(accounts_mutex);
  return use_of(device).owners.largest_first();
}

namespace memory {

Budget::Budget(Bytes limit) : account_(std::make_shared<Account>(limit, nullptr)) {}
Budget::Budget(Bytes limit, const Budget& within)
    : account_(std::make_shared<Account>(limit, within.account_)) {}

void Budget::set_limit(Bytes limit) const { account_->set_limit(limit); }
Stats Budget::stats(Device device) const { return account_->stats(device); }
std::vector<Owner> Budget::owners(Device device) const { return account_->owners(device); }

BudgetScope::BudgetScope(const Budget& budget)
    : own_(Account::of(budget)), outer_(std::exchange(this_thread.account, own_.get())) {}
BudgetScope::~BudgetScope() { this_thread.account = outer_; }

}  // namespace memory
}  // namespace tare
