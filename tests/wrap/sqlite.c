/* Fills a table, and queries it through a function of its own. */
#include <sqlite3.h>
#include <stdio.h>

static void cube(sqlite3_context *context, int count, sqlite3_value **values) {
    sqlite3_int64 number = count == 1 ? sqlite3_value_int64(values[0]) : 0;
    sqlite3_result_int64(context, number * number * number);
}

int main(void) {
    sqlite3 *database;
    sqlite3_stmt *query;
    if (sqlite3_open(":memory:", &database) != SQLITE_OK) return 1;
    sqlite3_create_function(database, "cube", 1, SQLITE_UTF8, NULL, cube, NULL, NULL);
    sqlite3_exec(database, "create table t(n); insert into t values (1), (2), (3)", 0, 0, NULL);
    sqlite3_prepare_v2(database, "select sum(cube(n)), avg(n) * ? from t", -1, &query, NULL);
    sqlite3_bind_double(query, 1, 1.25);
    if (sqlite3_step(query) != SQLITE_ROW) return 1;
    printf("SQLite %s: %.1f\n", sqlite3_libversion(), sqlite3_column_double(query, 1));
    puts(sqlite3_column_int(query, 0) == 36 ? "verified" : "wrong");
    sqlite3_finalize(query);
    return sqlite3_close(database);
}
