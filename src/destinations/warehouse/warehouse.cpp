#include "destinations/warehouse/warehouse.h"

#include "destinations/warehouse/apply_plan.h"
#include "destinations/warehouse/state_store.h"
#include "destinations/warehouse/table_shapes.h"

namespace varve::warehouse {
namespace {

std::unique_ptr<Session> begin_transaction(Driver& driver) {
  auto session = driver.connect();
  session->execute("BEGIN");
  return session;
}

class SqlWrite final : public Write {
 public:
  SqlWrite(Driver& driver, const Dialect& dialect, const PipelineState& state)
      : session_(begin_transaction(driver)),
        dialect_(dialect),
        pipeline_(state.name),
        pipeline_id_(state.id) {
    if (state.revision == 0) create_state_tables(*session_, dialect_);
  }

  void begin_load(const Table& table) override {
    create_table(*session_, dialect_, table, loading_name(pipeline_id_, table));
  }
  void discard_load(const Table& table) override {
    session_->execute("DROP TABLE IF EXISTS " + dialect_.table(loading_name(pipeline_id_, table)));
  }
  void finish_load(const Table& table) override {
    rename_table(*session_, dialect_, loading_name(pipeline_id_, table), table.target.name);
    create_current_view(*session_, dialect_, table);
  }
  void widen(const Table& table, std::size_t column, const Type& wider) override {
    const auto name = table.state == TableState::loading ? loading_name(pipeline_id_, table) : table.target;
    widen_column(*session_, dialect_, table, name, column, wider);
  }
  void start_history(const Table& before, const Table& after) override {
    add_history_columns(*session_, dialect_, after, before.target);
    if (after.target != before.target) rename_table(*session_, dialect_, before.target, after.target.name);
    create_current_view(*session_, dialect_, after);
  }

  void apply(const Table& table, const Plan& plan) override { apply_plan(*session_, dialect_, table, plan); }
  void record(const Event& event) override { write_event(*session_, dialect_, pipeline_, event); }

  void commit(const PipelineState& state, const std::vector<int>& changed) override {
    write_state(*session_, dialect_, state, changed);
    session_->execute("COMMIT");
  }

 private:
  std::unique_ptr<Session> session_;
  const Dialect& dialect_;
  std::string pipeline_;
  std::string pipeline_id_;
};

class SqlLoader final : public Loader {
 public:
  SqlLoader(Driver& driver, TableName table)
      : session_(begin_transaction(driver)), table_(std::move(table)) {}

  void append(const std::shared_ptr<arrow::RecordBatch>& rows) override { session_->append(table_, rows); }
  void commit() override { session_->execute("COMMIT"); }

 private:
  std::unique_ptr<Session> session_;
  TableName table_;
};

class Warehouse final : public Destination {
 public:
  Warehouse(Driver& driver, const Dialect& dialect) : driver_(driver), dialect_(dialect) {}

  [[nodiscard]] NameRules name_rules() const override {
    auto rules = dialect_.name_rules();
    rules.reserved_schemas.emplace_back(state_schema);
    return rules;
  }

  std::vector<PipelineState> pipelines() override {
    if (!driver_.exists()) return {};
    return read_pipelines(*begin_transaction(driver_), dialect_);
  }
  std::vector<TableName> existing_tables() override {
    if (!driver_.exists()) return {};
    return read_table_names(*driver_.connect(), dialect_);
  }

  std::unique_ptr<Write> begin(const PipelineState& state) override {
    return std::make_unique<SqlWrite>(driver_, dialect_, state);
  }
  void tidy() override { driver_.tidy(); }
  std::unique_ptr<Loader> loader(const PipelineState& state, const Table& table) override {
    return std::make_unique<SqlLoader>(driver_, loading_name(state.id, table));
  }

 private:
  Driver& driver_;
  const Dialect& dialect_;
};

}  // namespace

std::unique_ptr<Destination> open_warehouse(Driver& driver, const Dialect& dialect) {
  return std::make_unique<Warehouse>(driver, dialect);
}

}  // namespace varve::warehouse
