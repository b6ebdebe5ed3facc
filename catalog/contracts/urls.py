from django.urls import path

from catalog.consumers.views import approve_registration
from catalog.contracts import api, views

CONTRACT = "contracts/<int:contract_id>"

urlpatterns = [
    path("api/v1/contracts/check", api.check),
    path("contracts/", views.contract_list, name="contracts"),
    path("contracts/new/", views.edit_contract, name="contract-new"),
    path(f"{CONTRACT}/", views.contract_page, name="contract"),
    path(f"{CONTRACT}/edit/", views.edit_contract, name="contract-edit"),
    path(f"{CONTRACT}/delete/", views.delete_contract, name="contract-delete"),
    path(f"{CONTRACT}/odcs.yaml", views.download, name="contract-file"),
    path(f"{CONTRACT}/<int:version_id>/odcs.yaml", views.download, name="contract-file"),
    path("consumers/<int:registration_id>/approve/", approve_registration, name="consumer-approve"),
]
