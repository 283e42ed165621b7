// The state behind a memory::Budget handle.
#pragma once

#include "base/owner.h"

namespace tare {

class Account : public std::enable_shared_from_this<Account> {
 public:
  Account(Bytes limit, std::shared_ptr<Account> parent) : limit_(limit), parent_(std::move(parent)) {}
  static const std::shared_ptr<Account>& of(const memory::Budget& budget) { return budget.account_; }

  /// Charges this account and all enclosing accounts. If any of them lacks room, charges none and throws
  /// OutOfMemory.
  void charge(Device device, std::size_t bytes, OwnerTag owner);
  void refund(Device device, std::size_t bytes, OwnerTag owner) noexcept;

  void set_limit(Bytes limit);
  memory::Stats stats(Device device) const;
  std::vector<memory::Owner> owners(Device device) const;
  const Account* parent() const { return parent_.get(); }

 private:
  struct Use {
    Device device;
    memory::Stats stats = {};
    OwnerTotals owners = {};
  };
  Use& use_of(Device device) const;

  // One global mutex guards all accounts, because a charge spans several of them.
  Bytes limit_;
  std::shared_ptr<Account> parent_;
  mutable std::vector<Use> uses_;
};

}  // namespace tare
