// Owners of LMDB's handles, for writing.
#pragma once

#include <lmdb.h>

#include <memory>
#include <new>

namespace lungo::lmdb {

struct Closer {
  void operator()(MDB_env* environment) const { mdb_env_close(environment); }
  void operator()(MDB_txn* transaction) const { mdb_txn_abort(transaction); }
};
using Environment = std::unique_ptr<MDB_env, Closer>;
using Transaction = std::unique_ptr<MDB_txn, Closer>;

inline Environment new_environment() {
  MDB_env* environment = nullptr;
  if (mdb_env_create(&environment) != MDB_SUCCESS) throw std::bad_alloc();
  return Environment(environment);
}

/// Starts a transaction on the unnamed table, which is the one that Caffe uses. Returns a status.
inline int begin(const Environment& environment, unsigned flags, Transaction& transaction,
                 MDB_dbi& table) {
  MDB_txn* begun = nullptr;
  const int status = mdb_txn_begin(environment.get(), nullptr, flags, &begun);
  transaction.reset(begun);
  return status != MDB_SUCCESS ? status : mdb_dbi_open(begun, nullptr, 0, &table);
}

}  // namespace lungo::lmdb
