<!DOCTYPE qgis>
<qgis version="3.40" styleCategories="Symbology">
  <pipe>
    <rasterrenderer type="singlebandpseudocolor" band="1" opacity="1" alphaBand="-1" classificationMin="0" classificationMax="0.5">
      <minMaxOrigin><limits>None</limits></minMaxOrigin>
      <rastershader>
        <colorrampshader colorRampType="INTERPOLATED" classificationMode="2" minimumValue="0" maximumValue="0.5" clip="0">
          <item value="0" color="#e66101" alpha="0" label="Cover is sure"/>
          <item value="0.5" color="#e66101" alpha="255" label="Even odds"/>
        </colorrampshader>
      </rastershader>
    </rasterrenderer>
  </pipe>
</qgis>
