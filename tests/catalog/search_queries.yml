# Model-labelled, and written before the ranking was tuned.
# With the corpus's dbt projects all in one catalog: what is typed, and the ending of the
# name of the dataset that is meant. Where projects share a name, any of them counts.
names:
  medical_claim: medical_claim
  core.lab_result: core.lab_result
  pmpm_payer_plan: pmpm_payer_plan
  stg_payments: stg_payments
  raw_gtfs_stops: raw_gtfs_stops
  raw_gtfs_calendar: raw_gtfs_calendar
  practitioner: practitioner
  calendar: terminology.calendar
  dbt_run_results: dbt_run_results
  ad_history: ad_history
  products: main.products
  FCT_ORDERS: fct_orders
  ndc: terminology.ndc
  orders: .orders
fragments:
  weather impacts: mart_weather_impacts
  hotspots: mart_priority_hotspots
  vehicle pos: raw_gtfsrt_vehicle_positions
  chronic wide cms: cms_chronic_conditions_wide
  risk factors: patient_risk_factors
  loinc deprec: loinc_deprecated_mapping
  headways sched: int_stop_headways_scheduled
  dual eligibility: medicare_dual_eligibility
  fips state: ansi_fips_state
  nqf2372 hospice: _int_nqf2372_exclude_hospice
  adgroup hourly: adgroup_report_hourly
  emergencyDepartmentSummary: emergency_department_summary
  artifact hash: dbt_artifacts_hashes
  supplies raw: raw_supplies
  hierarchy: _int_hcc_hierarchy
typos:
  practitoner: practitioner
  medcial claim: medical_claim
  wether impacts: mart_weather_impacts
  stg_paymnets: stg_payments
  priorty hotspots: mart_priority_hotspots
  sidewlaks: stg_sidewalks
  vehical positions: raw_gtfsrt_vehicle_positions
  anomoly threshold: anomaly_threshold_sensitivity
  lab reslt: lab_result
  raw_custmers: raw_customers
  emergancy department summary: emergency_department_summary
  relaibility by stop hour: mart_reliability_by_stop_hour
  pateint risk factors: patient_risk_factors
columns:
  precip_bin: mart_weather_impacts
  priority_score: mart_priority_hotspots
  is_food_item: main.products
  aland_m2: stg_denver_tracts
  practice_affiliation: practitioner
  impression_tracking_url: ad_history
  rheumatoid_arthritis_osteoarthritis: cms_chronic_conditions_wide
  normalized_abnormal_flag: lab_result
  rows_affected: dbt_run_results
  enrollment_status_default: _int_members
  event_hour_mst: mart_reliability_by_stop_hour
  bank transfer amount: orders
  current_year_billed: _int_patient_hcc_history
  sidewalk_len_m_within_200m: mart_access_score_by_stop
  feed_ts_utc: stg_rt_events
descriptions:
  precipitation dry days: mart_weather_impacts
  vulnerability crash exposure: mart_priority_hotspots
  headway adherence: mart_reliability_by_stop_hour
  physicians assistants: practitioner
  palliative colorectal screening: _int_nqf0034_exclude_hospice_palliative
  fda rxnorm: terminology.ndc
  version of a tiktok ad: ad_history
  daily performance ad group: tiktok_ads__ad_group_report
  open locations: stg_locations
  demographic risk segments: _int_members
  procedures performed on patients: procedure
  product dimension: main.products
  services billed to the insurer: medical_claim
  sidewalk length buffer: mart_access_score_by_stop
  which table has lab test results: lab_result
