from typing import Any

from django.db import migrations

# Ordinary terms, which people may change or delete.
SYNONYMS = {
    "Order": ["purchase", "checkout"],
    "Customer": ["client", "buyer", "shopper"],
    "Revenue": ["sales", "turnover", "income"],
    "Product": ["sku", "merchandise"],
    "Inventory": ["stock"],
    "Supplier": ["vendor"],
    "Employee": ["staff", "personnel"],
    "Shipment": ["delivery", "parcel"],
    "Refund": ["reimbursement", "money back"],
    "Invoice": ["bill"],
    "Cost": ["expense", "spend"],
    "Session": ["visit"],
    "Churn": ["attrition"],
    "Discount": ["coupon", "voucher", "promotion"],
    "Lifetime value": ["ltv", "clv"],
    "Postal code": ["postcode", "zip code"],
}


def add_synonyms(apps: Any, schema_editor: Any) -> None:
    term = apps.get_model("catalog", "Term")
    term.objects.bulk_create(term(name=name, synonyms=words) for name, words in SYNONYMS.items())


class Migration(migrations.Migration):
    dependencies = [("catalog", "0003_history")]
    operations = [migrations.RunPython(add_synonyms, migrations.RunPython.noop)]
