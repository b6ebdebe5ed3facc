# Applied at each start, since the database's port may have moved.
- source: warehouse
  url: ${WAREHOUSE_URL}
  namespace: postgres://warehouse.shop.example:5432
